//! Rows that stay in host memory.

use super::rig::{DIM, GRAPH, Rig};
use crate::cuda::{BuildStream, CudaIndex, Mishap};
use crate::types::{BuildOptions, LoadOptions, Result, Vectors};

fn build(rig: &Rig, rows: Vectors<'_>, on_host: bool) -> Result<CudaIndex> {
    CudaIndex::build(rig.gpu.clone(), None, rows, &BuildOptions::default().rows_on_host(on_host))
}

#[test]
fn they_are_never_on_the_device() {
    const WIDE: usize = 768;
    let rig = Rig::new();
    let values = vec![1f32; 4000 * WIDE];
    let rows = Vectors::new(&values, WIDE).unwrap();
    let index = build(&rig, rows, true).unwrap();
    let (held, _) = rig.driver.device_memory();
    let on_device = build(&rig, rows, false).unwrap();
    assert_eq!(rig.driver.device_memory().0 - 2 * held, rows.bytes().len());
    drop((index, on_device));
    rig.finish();
}

#[test]
fn byte_rows_are_walked_by_their_codes() {
    let bytes = Vectors::new(&[0u8; DIM], DIM).unwrap();
    let floats = Vectors::new(&[0.5f32; DIM], DIM).unwrap();
    for (on_host, query, kernel) in [
        (false, bytes, "block_walk_unsigned"),
        (false, floats, "block_walk_rows"),
        (true, bytes, "block_walk_nibbles"),
    ] {
        let rig = Rig::with_sync_launches();
        let index = build(&rig, Vectors::new(&[7u8; 200 * DIM], DIM).unwrap(), on_host).unwrap();
        rig.driver.fault_next_kernel(700);
        let error = index.searcher.search(query, &GRAPH, None).unwrap_err();
        assert!(error.to_string().contains(kernel), "{error}");
    }
}

#[test]
fn they_are_padded_reordered_and_read_back() {
    let rig = Rig::new();
    let stream = BuildStream::begin(&rig.gpu).unwrap();
    let rows = Vectors::new(&[1u8, 2, 3, 4, 5, 6], 2).unwrap();
    let mut pinned = stream.pin_rows(rows, 3).unwrap();
    assert_eq!(rig.driver.read::<u8>(pinned.address(), 9), [1, 2, 0, 3, 4, 0, 5, 6, 0]);
    rig.driver.plan(Some("cuStreamSynchronize"), 0, Mishap::Code(1));
    pinned.reorder(rows, &[2, 1, 0]).expect_err("a kernel may still be reading them");
    pinned.reorder(rows, &[2, 0, 1]).unwrap();
    let mut back = [0; 6];
    pinned.read(|row| row, &mut back, 2);
    assert_eq!(back, [5, 6, 1, 2, 3, 4]);
}

#[test]
fn they_outlive_searches_that_are_still_queued() {
    let rig = Rig::new();
    let index = rig.load(&LoadOptions::new().rows_on_host(true)).unwrap();
    let batch = rig.batch(10, 2);
    drop(batch.search(&index, rig.driver.stream()).unwrap());
    drop(index);
    assert!(batch.is_answered());
    rig.finish();
}
