//! One launch of a kernel, and the shapes that launches take.

use bytemuck::Pod;

use super::generated::{DeviceCodes, FACTORS_BYTES, SLICE, STAGES, TILE, TILE_THREADS, WARP};
use super::image::Kernel;

const MAX_ARGUMENT_WORDS: usize = 52;

/// One launch. Every kernel takes a single struct by value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub kernel: Kernel,
    pub blocks: [u32; 2],
    pub threads: u32,
    pub shared_bytes: u32,
    /// The struct, padded with zeros.
    pub argument: [u64; MAX_ARGUMENT_WORDS],
}

impl Launch {
    pub fn new<T: Pod>(kernel: Kernel, blocks: usize, threads: usize, argument: &T) -> Self {
        const { assert!(size_of::<T>() <= MAX_ARGUMENT_WORDS * 8) };
        let mut words = [0; MAX_ARGUMENT_WORDS];
        bytemuck::cast_slice_mut::<u64, u8>(&mut words)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(argument));
        Self { kernel, blocks: [blocks as u32, 1], threads: threads as u32, shared_bytes: 0, argument: words }
    }

    /// A thread for each of `items`.
    pub fn threads<T: Pod>(kernel: Kernel, items: usize, argument: &T) -> Self {
        Self::new(kernel, items.div_ceil(256), 256, argument)
    }

    /// A warp for each of `items`, each with `shared_words` of shared memory.
    pub fn warps<T: Pod>(kernel: Kernel, items: usize, shared_words: usize, argument: &T) -> Self {
        let warps = (8192 / shared_words).clamp(1, 4);
        Self::new(kernel, items.div_ceil(warps), warps * WARP, argument).with_shared(warps * shared_words * 4)
    }

    /// A block for each of `tiles` tiles of `queries`, for the kernels built on `kernels/distance/sweep.cuh`.
    pub fn sweep<T: Pod>(kernel: Kernel, tiles: usize, queries: &DeviceCodes, argument: &T) -> Self {
        let slabs = STAGES + STAGES.min(queries.stride as usize / SLICE);
        let shared = STAGES * TILE * FACTORS_BYTES + slabs * TILE * SLICE;
        Self::new(kernel, tiles, TILE_THREADS, argument).with_shared(shared)
    }

    pub fn with_shared(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes as u32, ..self }
    }

    /// Repeats the blocks along the grid's second axis.
    pub fn in_parts(self, parts: usize) -> Self {
        Self { blocks: [self.blocks[0], parts as u32], ..self }
    }
}
