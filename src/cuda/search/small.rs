//! Small searches of many callers in one launch, for one thread that sees them all through.

use std::ops::Range;

use super::from_host::Round;
use super::pinned_batch::PinnedBatch;
use super::searcher::Searcher;
use crate::cuda::kernels::NEEDS_SCAN;
use crate::cuda::pipeline::{DeviceFilter, Reads};
use crate::search::{Request, Selection};
use crate::types::{ElementType, Neighbors, Result, Vectors};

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

    /// Each of `calls` has room for an answer of `k` hits, or of every live row if that is less.
    pub fn launch_shared<'a>(
        &self,
        calls: impl Iterator<Item = &'a [u8]> + Clone,
        element: ElementType,
        request: &Request,
        selection: &Selection,
    ) -> Result<SharedLaunch> {
        let round = self.small_round(request, self.filter(selection, request, 1, element)?);
        self.launch_small(calls, element, round).map(SharedLaunch)
    }
}

impl SharedLaunch {
    pub fn is_answered(&self, queries: Range<usize>) -> bool {
        self.0.is_answered(queries)
    }

    /// For a launch that has been watched for long enough.
    pub fn wait(&self) -> Result<()> {
        self.0.wait(true)
    }

    /// Takes the answers to the queries from `first` on, which have come. Gives those of them that gave up.
    pub fn collect(&mut self, first: usize, found: &mut Neighbors) -> Vec<usize> {
        let queries = 0..found.num_queries();
        self.0.collect(first, found.answers(queries.clone()));
        queries.filter(|&query| found.counts[query] == NEEDS_SCAN).collect()
    }
}
