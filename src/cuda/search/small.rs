//! Small searches of many callers in one launch, for one thread that sees them all through.

use std::ops::Range;

use super::from_host::Round;
use super::pinned_batch::PinnedBatch;
use super::searcher::Searcher;
use crate::cuda::kernels::NEEDS_SCAN;
use crate::cuda::pipeline::{DeviceFilter, Reads};
use crate::search::{Request, Selection};
use crate::types::{Answers, Result, Vectors};

/// Dropping it before every answer is collected waits for it.
pub(crate) struct SharedLaunch(PinnedBatch);

impl Searcher {
    fn small_round<'a>(&self, request: &'a Request, filter: DeviceFilter) -> Round<'a> {
        Round { request, filter, reads: Reads::Few, width: request.k.min(filter.most) }
    }

    /// The most queries in a launch that these may share, or 0. It makes no driver call.
    pub fn shared_room(&self, queries: Vectors<'_>, request: &Request, selection: &Selection) -> usize {
        let round = self.small_round(request, DeviceFilter::of(&self.device, selection.extent));
        if self.device.has_far_rows() { 0 } else { self.room_for(queries, round) }
    }

    /// An answer has room for `k` hits, or for every live row if that is less.
    pub fn launch_shared(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: &Selection,
    ) -> Result<SharedLaunch> {
        let round = self.small_round(request, self.filter(selection, request, 1, queries.element())?);
        self.launch_small(queries, round).map(SharedLaunch)
    }
}

impl SharedLaunch {
    pub fn is_answered(&self, queries: Range<usize>) -> bool {
        self.0.is_answered(queries)
    }

    /// Whether every query is answered.
    pub fn is_over(&self) -> bool {
        self.0.is_answered(0..self.0.len())
    }

    /// Whether any of these `queries`, which are answered, needs a scan.
    pub fn has_given_up(&self, queries: Range<usize>) -> bool {
        self.0.hit_counts(queries).any(|count| count == NEEDS_SCAN)
    }

    /// For a launch that has been watched for long enough.
    pub fn wait(&self) -> Result<()> {
        self.0.wait(true)
    }

    /// Copies the answers to the queries from `first` on, which have come. Each is collected once.
    pub fn collect(&mut self, first: usize, to: Answers<'_>) {
        self.0.collect(first, to);
    }
}
