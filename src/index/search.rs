//! Searches for the `k` nearest rows: from host memory, on the caller's stream, or prepared.

use super::filter::Filters;
use super::handle::Index;
use super::per_query_filters;
use super::pools::in_live_pool;
use super::search_options::SearchOptions;
use super::snapshot::Snapshot;
use crate::cuda::{DeviceNeighbors, DeviceQueries, PendingSearch, PreparedSearch};
use crate::search::Request;
use crate::types::{Neighbors, Result, Vectors};
use crate::util::span;

impl Index {
    /// Finds the nearest rows to each of `queries`, which may have any element type. On a GPU, the
    /// calling thread stays busy while it waits, since a wake-up takes longer than a small search.
    pub fn search(&self, queries: Vectors<'_>, options: &SearchOptions) -> Result<Neighbors> {
        let _span = span!("search", queries = queries.len());
        let snapshot = self.pin();
        let request = self.request(queries.dim(), options)?;
        in_live_pool(|| {
            queries.check_values("query row")?;
            search_snapshot(&snapshot, queries, &request, &options.filters)
        })
    }

    /// Queues a search on `stream`, a `CUstream` or `cudaStream_t` of the index's GPU, and returns
    /// without waiting, except that a filter's first use on a snapshot looks up and uploads its ids.
    /// The [`gpu`](crate::gpu) module has an example.
    ///
    /// Device, pool and pinned memory work. Managed and pageable memory, another GPU's, and an array that
    /// is misaligned, overlaps another or overruns its allocation are refused before anything is queued.
    /// So is a stream that is capturing: see [`prepare`](Self::prepare). The index may be dropped at
    /// once; dropping its last handle, or a write that replaces what the search reads, waits for the search.
    ///
    /// # Safety
    /// `stream` is live. Until the search has ended, the four arrays stay allocated, and nothing else
    /// writes the queries or touches the answers.
    pub unsafe fn search_on_stream(
        &self,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        options: &SearchOptions,
        stream: usize,
    ) -> Result<PendingSearch> {
        let _span = span!("search_on_stream", queries = queries.len);
        let snapshot = self.pin();
        let request = self.request(queries.dim, options)?;
        let searcher = snapshot.store.searcher()?;
        let selection = options.filters.select(&snapshot)?;
        // SAFETY: the caller's promise is the same.
        unsafe {
            searcher.search_on_stream(queries, neighbors, &request, selection.as_ref(), options.timed, stream)
        }
    }

    /// Checks the arrays and sets up all that a search of them needs, so that it can be launched any
    /// number of times, or captured in a CUDA graph. It waits for the set-up.
    pub fn prepare(
        &self,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        options: &SearchOptions,
    ) -> Result<PreparedSearch> {
        let _span = span!("prepare", queries = queries.len);
        let snapshot = self.pin();
        let request = self.request(queries.dim, options)?;
        let searcher = snapshot.store.searcher()?;
        searcher.prepare(queries, neighbors, &request, options.filters.select(&snapshot)?)
    }

    pub(crate) fn request(&self, dim: usize, options: &SearchOptions) -> Result<Request> {
        let request = options.checked(self.tuned())?;
        self.check_dim("query row", dim).map(|()| request)
    }
}

/// The queries are valid.
pub(crate) fn search_snapshot(
    snapshot: &Snapshot,
    queries: Vectors<'_>,
    request: &Request,
    filters: &Filters,
) -> Result<Neighbors> {
    filters.check_count(queries.len())?;
    match filters {
        Filters::Each(filters) => per_query_filters::search(snapshot, queries, request, filters),
        shared => snapshot.store.search(queries, request, shared.select(snapshot)?.as_ref()),
    }
}

/// The most memory for the queries and the answers of one search, where a call takes many.
const CHUNK_BYTES: usize = 64 << 20;

const HIT_BYTES: usize = size_of::<u64>() + size_of::<f32>();

pub(crate) fn chunk_len(row_bytes: usize, k: usize) -> usize {
    CHUNK_BYTES / (row_bytes + k * HIT_BYTES)
}
