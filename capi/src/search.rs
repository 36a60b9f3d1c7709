//! Searches from host memory, into the caller's arrays.

use std::iter::repeat;

use warpwalk::gpu::DeviceNeighbors;

use crate::arguments::{check_array, fill, given};
use crate::error::{Error, Result, guard};
use crate::index::Index;
use crate::rows::Rows;
use crate::search_options::SearchOptions;

/// Where a search writes its answers. A query's hits fill the first `counts[query]` of its `k` places, nearest
/// first. The rest get UINT64_MAX and infinity.
#[repr(C)]
pub struct Neighbors {
    /// `queries` times `k` of them.
    ids: *mut u64,
    /// `queries` times `k` of them.
    distances: *mut f32,
    /// `queries` of them.
    counts: *mut u32,
    /// It must be the number of the search's queries.
    queries: usize,
    /// It must be the `k` of the search's options.
    k: usize,
}

impl Neighbors {
    pub fn check_shape(&self, queries: &Rows, options: &SearchOptions) -> Result<()> {
        if (self.queries, self.k) == (queries.count(), options.k) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "`neighbors` is for {} queries with k = {}, but the search has {} with k = {}",
            self.queries,
            self.k,
            queries.count(),
            options.k
        )))
    }

    /// The library checks the addresses with the driver.
    pub fn on_device(&self) -> DeviceNeighbors {
        DeviceNeighbors::new(self.ids.addr() as u64, self.distances.addr() as u64, self.counts.addr() as u64)
    }
}

/// Finds the nearest rows to each of `queries`, which may have any element type. All arrays are in host memory.
/// A search that fails writes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_search(
    index: Option<&Index>,
    queries: Option<&Rows>,
    options: Option<&SearchOptions>,
    neighbors: Option<&Neighbors>,
) -> Option<Box<Error>> {
    guard(|| {
        let (Index(index), queries) = (given(index, "index")?, given(queries, "queries")?);
        let (options, neighbors) = (given(options, "options")?, given(neighbors, "neighbors")?);
        neighbors.check_shape(queries, options)?;
        let Neighbors { ids, distances, counts, queries: count, k } = *neighbors;
        check_array(ids, count.saturating_mul(k), "ids")?;
        check_array(distances, count.saturating_mul(k), "distances")?;
        check_array(counts, count, "counts")?;
        // SAFETY: the header's contract.
        let found = index.search(unsafe { queries.on_host() }?, &options.inner)?;
        // SAFETY: the arrays were checked above, and each query takes `k` places.
        unsafe {
            fill(ids, (0..count).flat_map(|query| padded(found.ids(query), u64::MAX, k)));
            fill(distances, (0..count).flat_map(|query| padded(found.distances(query), f32::INFINITY, k)));
            fill(counts, (0..count).map(|query| found.ids(query).len() as u32));
        }
        Ok(())
    })
}

fn padded<T: Copy>(hits: &[T], padding: T, k: usize) -> impl Iterator<Item = T> {
    hits.iter().copied().chain(repeat(padding)).take(k)
}
