//! Searches for the `k` nearest rows: from host memory, on the caller's stream, or prepared.

use super::filters::Filters;
use super::groups::search_groups;
use super::handle::Index;
use super::search_options::SearchOptions;
use super::snapshot::Snapshot;
use crate::cuda::{DeviceNeighbors, DeviceQueries, PendingSearch, PreparedSearch};
use crate::search::{Request, Selections};
use crate::types::{Neighbors, Result, Vectors};
use crate::util::{Pin, span};

impl Index {
    /// Finds the nearest rows to each of `queries`, which may have any element type. On a GPU, a lone
    /// caller stays busy while it waits, since a wake-up takes as long as a small search. Others sleep.
    pub fn search(&self, queries: Vectors<'_>, options: &SearchOptions) -> Result<Neighbors> {
        let _span = span!("search", queries = queries.len());
        let snapshot = self.pin();
        let request = self.request(queries.dim(), options)?;
        self.with_queries(queries, |queries| {
            self.search_pinned(&snapshot, queries, request, &options.filters)
        })
    }

    /// Queues a search on `stream`, a `CUstream` or `cudaStream_t` of the index's GPU, and returns
    /// without waiting, except for the upload of a filter at its first use.
    /// The [`gpu`](crate::gpu) module has an example.
    ///
    /// Device, pool and pinned memory work. Managed and pageable memory, another GPU's, and an array that
    /// is misaligned, overlaps another or overruns its allocation are refused before anything is queued.
    /// So is a stream that is capturing: see [`prepare`](Self::prepare). The index may be dropped at
    /// once; dropping its last handle, or a rebuild, waits for the search.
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
        let queries = queries.as_bits_if(self.is_of_bits())?;
        let searcher = snapshot.store.searcher()?;
        let selections = options.filters.select(&snapshot, queries.len)?;
        // SAFETY: the caller's promise is the same.
        unsafe { searcher.search_on_stream(queries, neighbors, &request, &selections, options.timed, stream) }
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
        let queries = queries.as_bits_if(self.is_of_bits())?;
        let searcher = snapshot.store.searcher()?;
        searcher.prepare(queries, neighbors, &request, &options.filters.select(&snapshot, queries.len)?)
    }

    pub(crate) fn request(&self, dim: usize, options: &SearchOptions) -> Result<Request> {
        let request = options.checked(self.tuned())?;
        self.check_dim("query row", dim).map(|()| request)
    }

    /// The queries are valid.
    pub(crate) fn search_pinned(
        &self,
        snapshot: &Pin<'_, Snapshot>,
        queries: Vectors<'_>,
        request: Request,
        filters: &Filters,
    ) -> Result<Neighbors> {
        match filters.select(snapshot, queries.len())? {
            Selections::Shared(selection) => self.0.desk.search(snapshot, queries, request, selection),
            Selections::Each(groups) => search_groups(snapshot, queries, &request, groups),
        }
    }
}
