//! Chooses between a walk and a scan, and joins their launches.

use super::filter::DeviceFilter;
use super::scan::Scan;
use super::walk::GraphWalk;
use crate::cuda::kernels::{BatchArgs, DeviceRows, FilterArgs, Launch};
use crate::cuda::storage::DeviceIndex;
use crate::search::{FilteredWalk, Request};
use crate::types::{ElementType, Plan};

/// Rows that the exact scan gets through in the time of one step of a walk: for a lone query, and in a batch.
/// A filter is planned for batches, since its walk may have to be followed by the scan anyway.
const ROWS_A_STEP: usize = 16;
const FILTERED_ROWS_A_STEP: usize = 512;

/// Where one search reads its queries and writes its answers, as the GPU addresses them. Any of it may be
/// mapped host memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchAddresses {
    /// Dense rows.
    pub queries: u64,
    /// `width` u64s a query; unfilled places get `u64::MAX`.
    pub ids: u64,
    /// `width` f32s a query; unfilled places get infinity.
    pub distances: u64,
    /// A u32 a query.
    pub counts: u64,
    /// A u32 that gets the number of a query with a bad value, if there is one. Such a query has no hits.
    pub status: u64,
    /// At least `k`, or the number of rows.
    pub width: usize,
    /// Each query's count reaches the host only after the rest of its answer, and ends all work on it.
    pub watched: bool,
}

pub(crate) struct Pipeline {
    queries: DeviceRows,
    k: usize,
    filter: DeviceFilter,
    /// With both, the scan answers the queries that the walk flags.
    walk: Option<GraphWalk>,
    scan: Option<Scan>,
}

impl Pipeline {
    /// A walk may flag queries as needing a scan, which only [`with_fallback_scan`](Self::with_fallback_scan)
    /// adds.
    pub fn new(
        index: &DeviceIndex,
        request: &Request,
        filter: DeviceFilter,
        queries: usize,
        element: ElementType,
    ) -> Self {
        let rows = index.len();
        let dim = index.descriptor.rows.dim as usize;
        let k = request.k.min(filter.allowed);
        let rows_a_step = if filter.filtered { FILTERED_ROWS_A_STEP } else { ROWS_A_STEP };
        let walk = match filter.args {
            FilterArgs { deny_bits: 0, listed: 0, .. } => {
                request.walk(index.metric, rows, rows_a_step).map(|rule| FilteredWalk { rule, k, depth: k })
            }
            FilterArgs { deny_bits: 0, .. } => None,
            _ => request.filtered_walk(index.metric, rows, filter.allowed, rows_a_step),
        };
        let walk = walk.map(|walk| GraphWalk::new(index, walk, queries, element));
        let queries = DeviceRows::new(0, queries, dim, dim * element.bytes(), element);
        let mut pipeline = Self { queries, k, filter, walk, scan: None };
        pipeline.scan = pipeline.walk.is_none().then(|| pipeline.scan(index, filter.args.spans != 0));
        pipeline
    }

    /// For a search whose counts the host never sees. Idle launches take time too, so there is only
    /// one, except where a filter may leave much of a batch to it.
    pub fn with_fallback_scan(mut self, index: &DeviceIndex) -> Self {
        if self.walk.is_some() && self.filter.args.deny_bits != 0 {
            let few = self.queries.count as usize <= GraphWalk::most_block_walks(index.limits);
            let scan = self.scan(index, few || !self.filter.filtered);
            self.scan.insert(scan).only_flagged = true;
        }
        self
    }

    fn scan(&self, index: &DeviceIndex, one_launch: bool) -> Scan {
        // With nothing to return, there is no k-th distance for later chunks to beat.
        let rows = if self.k == 0 { 0 } else { self.filter.args.count as usize };
        let queries = self.queries.count as usize;
        Scan::new(&index.descriptor, index.limits, rows, self.k, queries, one_launch)
    }

    pub fn with_query_stride(self, stride: u32) -> Self {
        Self { queries: DeviceRows { stride, ..self.queries }, ..self }
    }

    pub fn plan(&self) -> Plan {
        if self.walk.is_some() { Plan::Graph } else { Plan::Exact }
    }

    /// The most queries that one launch may hold, with each answered exactly as it is alone. Such a launch
    /// needs no scratch.
    pub fn most_combined(&self) -> usize {
        self.walk.as_ref().map_or(0, |walk| GraphWalk::most_block_walks(walk.limits))
    }

    /// Bounded however many queries there are: a large batch goes in slices.
    pub fn scratch_bytes(&self) -> usize {
        self.walk
            .as_ref()
            .map_or(0, GraphWalk::scratch_bytes)
            .max(self.scan.as_ref().map_or(0, Scan::scratch_bytes))
    }

    /// `scratch` has [`scratch_bytes`](Self::scratch_bytes), aligned to 256, with any contents.
    pub fn launches(&self, descriptor: u64, scratch: u64, io: &BatchAddresses) -> Vec<Launch> {
        let &BatchAddresses { ids, distances, counts, status, width, watched, .. } = io;
        let batch = BatchArgs {
            index: descriptor,
            queries: DeviceRows { data: io.queries, ..self.queries },
            ids,
            distances,
            counts,
            bad_query: status,
            k: self.k as u32,
            width: width as u32,
            watched: watched.into(),
            unused: 0,
            filter: self.filter.args,
        };
        let mut launches = self.walk.as_ref().map_or_else(Vec::new, |walk| walk.launches(&batch, scratch));
        launches.extend(self.scan.iter().flat_map(|scan| scan.launches(&batch, scratch)));
        launches
    }
}
