//! Launch shapes for the kernels built on `kernels/sweep.cuh`.

use bytemuck::Pod;

use super::records::{Codes, records};
use crate::cuda::kernels::{Kernel, Launch};

/// Askers in a block, and members in each of its steps.
pub(super) const TILE: usize = 128;
pub(super) const TILE_THREADS: usize = 256;

/// What a sweep keeps for an asker, from each run of members.
pub(super) const FINALISTS: usize = 32;

/// A finalist has 14 bits for its place in the run.
pub(super) const LONGEST_RUN: usize = 1 << 14;

const SLICE: usize = 128;
const STAGES: usize = 3;

records! {
    pub(super) struct Operands { askers: Codes, members: Codes }
}

pub(super) fn launch(kernel: Kernel, tiles: usize, askers: &Codes, argument: &impl Pod) -> Launch {
    let slabs = STAGES + STAGES.min(askers.stride as usize / SLICE);
    let shared = STAGES * TILE * size_of::<[f32; 2]>() + slabs * TILE * SLICE;
    Launch::new(kernel, tiles, TILE_THREADS, argument).with_shared(shared)
}
