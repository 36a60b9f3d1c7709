//! Plans a batch with a filter for each query. Queries share launches if their filters take one plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::searcher::Searcher;
use crate::cuda::kernels::{FilterArgs, OwnFilter};
use crate::cuda::pipeline::{DeviceFilter, Parts, Pipeline, Reads};
use crate::search::{Extent, FilterGroup, Request};
use crate::types::{ElementType, Plan, Result};

/// A GPU reads this many bytes of rows in about the time that a scan of their own takes to launch, so all such groups
/// share one. In that one, a query has a single block, and reads no more than a part in [`QUERIES_OF_A_SHORT_SCAN`].
const SHORT_SCAN_BYTES: usize = 256 << 20;
const QUERIES_OF_A_SHORT_SCAN: usize = 64;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Walks(Extent),
    ShortScans,
    /// Of the group with this number.
    Scan(usize),
}

/// The launches, and all that they read beside the snapshot.
pub(crate) struct OwnFilters {
    pub parts: Parts,
    pub held: Arc<dyn Send + Sync>,
}

impl Searcher {
    /// An answer has `width` places. If the host reads the counts, it `is_watched`, and some may be left as `NEEDS_SCAN`.
    pub fn plan_own_filters(
        &self,
        groups: &[FilterGroup],
        request: &Request,
        element: ElementType,
        width: usize,
        is_watched: bool,
    ) -> Result<OwnFilters> {
        let index = &*self.device;
        let mut plans = BTreeMap::new();
        let scans = Vec::from_iter(groups.iter().map(|FilterGroup { selection, .. }| {
            let extent = selection.extent;
            Plan::Exact == *plans.entry(extent).or_insert_with(|| self.plan_of(request, extent, element))
        }));
        let wants_list = |at: usize| scans[at] && groups[at].selection.is_sparse(&index.catalog);
        self.send_filters(&Vec::from_iter(
            (0..groups.len()).map(|at| (&*groups[at].selection, wants_list(at))),
        ))?;

        let filters = Vec::from_iter(groups.iter().map(|group| self.own_filter(&group.selection)));
        let mut parts = BTreeMap::<Part, Vec<usize>>::new();
        for (at, group) in groups.iter().enumerate() {
            let bytes = filters[at].count as usize * index.row_type.bytes();
            let part = match wants_list(at) {
                true if bytes * group.queries.len().max(QUERIES_OF_A_SHORT_SCAN) <= SHORT_SCAN_BYTES => {
                    Part::ShortScans
                }
                true => Part::Scan(at),
                // Wide filters that are scanned share their pass over all slots.
                false => Part::Walks(group.selection.extent),
            };
            parts.entry(part).or_default().push(at);
        }
        let in_order = || {
            parts.values().flatten().flat_map(|&at| groups[at].queries.iter().map(move |&query| (at, query)))
        };
        let each: Vec<OwnFilter> = in_order().map(|(at, _)| filters[at]).collect();
        let (block, order) =
            self.send_arrays(&each, &Vec::from_iter(in_order().map(|(_, query)| query as u32)))?;

        let mut each = block.address();
        let pipeline = |(part, members): (&Part, &Vec<usize>)| {
            let count: usize = members.iter().map(|&at| groups[at].queries.len()).sum();
            let OwnFilter { program, listed, count: len, .. } = filters[members[0]];
            let filter = DeviceFilter::of(index, groups[members[0]].selection.extent);
            let with =
                |program, each| DeviceFilter { args: FilterArgs { program, each, ..filter.args }, ..filter };
            let longest = members.iter().map(|&at| filters[at].count as usize).max().unwrap_or(0);
            let filter = match part {
                Part::Walks(_) if members.len() == 1 => with(program, 0),
                Part::Walks(_) => with(0, each),
                Part::ShortScans => with(0, each).with_own_lists(longest),
                Part::Scan(_) => with(program, 0).with_list(listed, len as usize),
            };
            each += (count * size_of::<OwnFilter>()) as u64;
            let pipeline = Pipeline::new(index, request, filter, count, element, Reads::Few);
            match is_watched && pipeline.plan() == Plan::Graph {
                true => pipeline.with_code_scan(true),
                false => pipeline.with_any_scan(index),
            }
        };
        let parts = Parts { pipelines: parts.iter().map(pipeline).collect(), order, width, is_watched };
        let selections = Vec::from_iter(groups.iter().map(|group| group.selection.clone()));
        Ok(OwnFilters { parts, held: Arc::new((block, selections)) })
    }
}
