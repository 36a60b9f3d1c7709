//! The caller's arrays for a search on the device.

use crate::cuda::pipeline::BatchAddresses;
use crate::cuda::runtime::Context;
use crate::cuda::storage::{Array, DeviceVectors};
use crate::types::{Error, MAX_ROWS, Result};

/// Query rows, one after another in memory that the GPU can read.
pub type DeviceQueries = DeviceVectors;

/// Where a search writes its answers, in memory that the GPU can write.
#[derive(Clone, Copy, Debug)]
pub struct DeviceNeighbors {
    ids: u64,
    distances: u64,
    counts: u64,
}

impl DeviceNeighbors {
    /// Takes the addresses of `u64[queries][k]`, `f32[queries][k]` and `u32[queries]`. A query's hits
    /// fill the first `counts[query]` places of its row; the rest get `u64::MAX` and infinity.
    pub fn new(ids: u64, distances: u64, counts: u64) -> Self {
        Self { ids, distances, counts }
    }
}

/// Checks all four arrays, and gives their addresses as the GPU sees them.
pub(crate) fn check(
    context: &Context,
    queries: DeviceQueries,
    neighbors: DeviceNeighbors,
    k: usize,
    status: u64,
) -> Result<BatchAddresses> {
    let DeviceQueries { address, len, dim, element } = queries;
    if len > MAX_ROWS {
        return Err(Error::invalid(format!("there are {len} queries, past the limit of {MAX_ROWS}")));
    }
    let arrays = [
        Array::new("queries", address, len * element.units(dim), element.bytes()),
        Array::new("ids", neighbors.ids, len * k, size_of::<u64>()),
        Array::new("distances", neighbors.distances, len * k, size_of::<f32>()),
        Array::new("counts", neighbors.counts, len, size_of::<u32>()),
    ];
    let mut on_gpu = [0; 4];
    for (at, array) in arrays.iter().enumerate().filter(|_| len > 0) {
        on_gpu[at] = array.check(context)?;
        if let Some(other) = arrays[..at].iter().find(|other| array.overlaps(other)) {
            return Err(array.refuse(format_args!("overlap the {}", other.name)));
        }
    }
    let [queries, ids, distances, counts] = on_gpu;
    Ok(BatchAddresses { queries, ids, distances, counts, status, width: k, watched: false })
}
