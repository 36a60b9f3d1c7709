//! Stands in for the kernels that write answers, so that tests can follow data through a search: a query's
//! one hit has its first value as both id and distance. A list that is read has no edges. Every other kernel does
//! nothing.

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};

use super::memory::Memory;
use crate::cuda::kernels::{CopyLists, Kernel, ListCopy};
use crate::graph::List;

/// The argument of each such kernel starts with the `BatchArgs` of `kernels/search/batch.cuh`.
pub fn run(memory: &mut Memory, kernel: Kernel, argument: &[u64]) {
    if kernel == Kernel::CopyLists {
        let job: CopyLists = pod_read_unaligned(&cast_slice(argument)[..size_of::<CopyLists>()]);
        if job.kind == ListCopy::READ {
            memory.bytes(job.dense, job.count as usize * size_of::<List>()).fill(u8::MAX);
        }
    }
    if kernel != Kernel::Rescore && !kernel.name().to_string_lossy().contains("walk") {
        return;
    }
    let &[descriptor, queries, count_dim, stride_element, ids, distances, counts, status, k_width, ..] =
        argument
    else {
        return;
    };
    let count = count_dim as u32;
    let stride = u64::from(stride_element as u32);
    let width = k_width >> 32;
    // A descriptor that was never filled gives no answers.
    if width == 0 || memory.bytes(descriptor, 16) == [0; 16] {
        return;
    }
    for row in 0..count {
        let query = u64::from(row);
        let value: f32 = pod_read_unaligned(memory.bytes(queries + query * stride, 4));
        let mut write = |address, bytes: &[u8]| memory.bytes(address, bytes.len()).copy_from_slice(bytes);
        // Like a real kernel, this leaves nothing of an earlier search in the other places.
        write(ids + query * width * 8, &vec![0; width as usize * 8]);
        write(distances + query * width * 4, &vec![0; width as usize * 4]);
        write(ids + query * width * 8, bytes_of(&(value as u64)));
        write(distances + query * width * 4, bytes_of(&value));
        write(counts + query * 4, bytes_of(&u32::from(value.is_finite())));
        if !value.is_finite() {
            write(status, bytes_of(&row));
        }
    }
}
