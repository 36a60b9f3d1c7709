//! Scans for many queries at once, each of which may return only a short list of slots of its own.

use super::filter_upload::UploadedWords;
use super::from_host::Round;
use super::searcher::Searcher;
use crate::cuda::offload::Queries;
use crate::cuda::pipeline::{DeviceFilter, Reads};
use crate::search::{DeviceCopy, FilterGroup, Request};
use crate::types::{Neighbors, Plan, Result, Rows, Vectors};

/// A GPU measures this many pairs of a query and a row in about the time that a search of their own takes
/// to launch, so all such groups share one.
const FEW_PAIRS: usize = 1 << 14;

/// Bounds their lists, which each call uploads, to 64 MiB.
const GROUPS_A_LAUNCH: usize = 1024;

/// The slots that `group` may return, if they are so few that it should share a scan.
pub(crate) fn short_list(group: &FilterGroup) -> Option<&[u32]> {
    group.selection.as_ref()?.listed().filter(|slots| slots.len() * group.queries.len() <= FEW_PAIRS)
}

impl Searcher {
    /// Each of `groups` has a [`short_list`]. Gives answers, each with the queries that it is for.
    pub fn scan_short_lists(
        &self,
        queries: Vectors<'_>,
        k: usize,
        groups: &[FilterGroup],
    ) -> impl Iterator<Item = Result<(Vec<usize>, Neighbors)>> {
        groups.chunks(GROUPS_A_LAUNCH).map(move |groups| {
            let lists = Vec::from_iter(
                groups.iter().filter_map(|group| Some((group.queries.len(), short_list(group)?))),
            );
            let own: Vec<usize> = groups.iter().flat_map(|group| &group.queries).copied().collect();
            let found = self.scan_lists(Rows::gather(queries, &own)?.view(), k, &lists)?;
            Ok((own, found))
        })
    }

    /// Scans a short list of slots for each query, in one launch. Each of `lists` serves that many queries.
    fn scan_lists(&self, queries: Vectors<'_>, k: usize, lists: &[(usize, &[u32])]) -> Result<Neighbors> {
        let longest = lists.iter().map(|(_, slots)| slots.len()).max().unwrap_or(0);
        let mut found = Neighbors::unfilled(queries.len(), k.min(longest), self.backend(), Plan::Exact)?;
        if longest == 0 {
            return Ok(found);
        }
        let mut spans = Vec::new();
        let mut listed = Vec::new();
        for &(queries, slots) in lists {
            spans.extend([listed.len() as u32, slots.len() as u32].repeat(queries));
            listed.extend(slots);
        }
        let uploaded = UploadedWords::new(&self.gpu, [&spans, &listed])?;
        let filter = DeviceFilter::for_each_query(
            uploaded.address(),
            uploaded.address() + size_of_val(&*spans) as u64,
            longest,
        );
        let round = Round { request: &Request::exact(k), filter, reads: Reads::All, width: found.width };
        self.search_in_slices(Queries::Host(queries), round, &mut found)?;
        Ok(found)
    }
}
