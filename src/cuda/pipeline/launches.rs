//! Chooses between a walk and a scan, and joins their launches.

use super::code_scan::{CodeScan, EXACT_SIGMAS};
use super::filter::DeviceFilter;
use super::scan::Scan;
use super::walk::GraphWalk;
use crate::cuda::kernels::{BatchArgs, DeviceRows, FilterArgs, Kernel, Launch, RESCORE_THREADS};
use crate::cuda::storage::{DeviceIndex, Scorer};
use crate::search::{Request, ScanSpeed};
use crate::types::{ElementType, Plan, RowHome, RowType};

/// Rows that the exact scan gets through in the time of one step of a walk: for a lone query, and in a batch.
/// A filter is planned for batches, since its walk may have to be followed by the scan anyway.
const ROWS_A_STEP: usize = 16;
const BATCH_ROWS_A_STEP: usize = 512;

/// The same, for the scan of the codes beside the steps of a long walk, which are slower.
const CODES_A_STEP: usize = 4000;

/// An exact search of more rows on the host than this rules most of them out by their codes.
const FEW_HOST_ROWS: usize = 256;

/// So does a filter's scan of more rows than this, for no more queries than that: it takes two launches, not ten.
const FEW_ROWS: usize = 1024;
pub(crate) const FEW_QUERIES: usize = 64;

/// What the kernels of a search read of the rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reads {
    /// As few as their codes allow, unless an exact search is as well served by reading all.
    Few,
    /// Even an exact search reads only those that their codes cannot rule out.
    Fewest,
    /// An exact search reads every one.
    All,
    /// None. An answer has slots, and the distances that their codes give, for the host to rerank.
    None,
}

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
    /// The `StatusWords`. A query with a bad value has no hits.
    pub status: u64,
    /// At least `k`, or the number of rows.
    pub width: usize,
    /// Each query's count reaches the host only after the rest of its answer, and ends all work on it.
    pub watched: bool,
}

impl BatchAddresses {
    /// For queries of that `shape`, with no `k` or filter yet.
    pub fn batch(&self, descriptor: u64, shape: DeviceRows) -> BatchArgs {
        let &Self { queries, ids, distances, counts, status, width, watched } = self;
        let queries = DeviceRows { data: queries, ..shape };
        let (width, watched) = (width as u32, watched.into());
        BatchArgs {
            index: descriptor,
            queries,
            ids,
            distances,
            counts,
            status,
            width,
            watched,
            ..BatchArgs::default()
        }
    }
}

/// A search that is planned, and not yet queued.
pub(crate) trait Launches {
    /// Bounded however many queries there are, unless each has its own filter.
    fn scratch_bytes(&self) -> usize;

    /// `scratch` has [`scratch_bytes`](Self::scratch_bytes), aligned to 256, with any contents.
    fn launches(&self, descriptor: u64, scratch: u64, io: &BatchAddresses) -> Vec<Launch>;
}

pub(crate) struct Pipeline {
    queries: DeviceRows,
    k: usize,
    filter: DeviceFilter,
    reads: Reads,
    code_scan: Option<CodeScan>,
    /// With both, the scan answers the queries that the walk flags.
    walk: Option<GraphWalk>,
    scan: Option<Scan>,
}

impl Pipeline {
    /// A walk that gives up only flags its query as `NEEDS_SCAN`, until a scan is added.
    pub fn new(
        index: &DeviceIndex,
        request: &Request,
        filter: DeviceFilter,
        queries: usize,
        element: ElementType,
        reads: Reads,
    ) -> Self {
        let dim = index.row_type.dim;
        let k = request.k.min(filter.most);
        let scorer = match index.scorer() {
            // Rounding a query to the rows' type would change its ranking.
            Scorer::Raw if element != index.row_type.element => Scorer::Rows,
            scorer => scorer,
        };
        let mut code_scan = CodeScan::new(index, scorer, k).filter(|_| reads != Reads::All);
        let speed = ScanSpeed {
            planned: if filter.extent.is_filtered { BATCH_ROWS_A_STEP } else { ROWS_A_STEP },
            fallback: if code_scan.is_some() { CODES_A_STEP } else { BATCH_ROWS_A_STEP },
        };
        let metric = index.row_type.metric_as_given(index.metric);
        let walk =
            request.walk(metric, filter.in_graph, filter.extent, speed).filter(|_| filter.in_graph > 0);
        let mut walk = walk.map(|walk| GraphWalk::new(index, walk, scorer, queries));
        let FilterArgs { count, has_own_lists, .. } = filter.args;
        let is_hasty = filter.extent.is_filtered && !request.insists_on_exact() && queries <= FEW_QUERIES;
        let spares_rows = matches!(reads, Reads::None | Reads::Fewest)
            || (index.home == RowHome::Host && count as usize > FEW_HOST_ROWS)
            || (is_hasty && index.home != RowHome::Disk && count as usize > FEW_ROWS);
        if let Some(scan) =
            code_scan.as_mut().filter(|_| walk.is_none() && spares_rows && has_own_lists == 0 && k > 0)
        {
            scan.sigmas = if reads == Reads::None { 0.0 } else { EXACT_SIGMAS };
            walk = Some(GraphWalk::seeds(index, k, count as usize, scorer, queries));
        }
        let queries = DeviceRows::new(0, queries, dim, RowType { dim, element }.bytes(), element);
        let mut pipeline = Self { queries, k, filter, reads, code_scan, walk, scan: None };
        pipeline.scan = pipeline.walk.is_none().then(|| pipeline.scan(index, has_own_lists != 0));
        pipeline
    }

    fn may_give_up(&self) -> bool {
        let FilterArgs { removed, program, each, .. } = self.filter.args;
        self.walk
            .as_ref()
            .is_some_and(|walk| walk.is_patient() || walk.only_seeds() || removed | program | each != 0)
    }

    pub fn can_scan_codes(&self) -> bool {
        self.code_scan.is_some()
    }

    /// Adds the scan of the codes, if that can serve. If the host reads the counts, it `is_watched`.
    pub fn with_code_scan(mut self, is_watched: bool) -> Self {
        let scan = self
            .code_scan
            .filter(|_| self.may_give_up() && (self.reads != Reads::None || self.plan() == Plan::Exact));
        self.walk.iter_mut().for_each(|walk| walk.scan = scan.map(|scan| scan.watched(is_watched)));
        self
    }

    /// For a search whose counts the host never sees. The exact scan is a last resort, since its many launches take
    /// time even when they have nothing to do.
    pub fn with_any_scan(mut self, index: &DeviceIndex) -> Self {
        if self.may_give_up() && !self.can_scan_codes() {
            let scan = self.scan(index, false);
            self.scan.insert(scan).only_flagged = true;
        }
        self.with_code_scan(false)
    }

    /// Whether work may still be queued when every count is written.
    pub fn outlasts_its_answers(&self) -> bool {
        self.walk.as_ref().is_some_and(GraphWalk::has_sequel)
    }

    fn scan(&self, index: &DeviceIndex, one_launch: bool) -> Scan {
        // With nothing to return, there is no k-th distance for later chunks to beat.
        let rows = if self.k == 0 { 0 } else { self.filter.args.count as usize };
        let queries = self.queries.count as usize;
        Scan::new(&index.descriptor, index.limits, rows, self.k, queries, one_launch)
    }

    pub fn queries(&self) -> DeviceRows {
        self.queries
    }

    pub fn with_query_stride(self, stride: u32) -> Self {
        Self { queries: DeviceRows { stride, ..self.queries }, ..self }
    }

    pub fn plan(&self) -> Plan {
        if self.walk.as_ref().is_some_and(|walk| !walk.only_seeds()) { Plan::Graph } else { Plan::Exact }
    }

    /// Whether it is an exact scan that reads every allowed row.
    pub fn reads_all_rows(&self) -> bool {
        self.walk.is_none()
    }

    /// The most queries that one launch may hold, with each answered exactly as it is alone. Such a launch
    /// needs no scratch.
    pub fn most_combined(&self) -> usize {
        self.walk
            .as_ref()
            .filter(|walk| !walk.only_seeds())
            .map_or(0, |walk| GraphWalk::most_block_walks(walk.limits))
    }
}

impl Launches for Pipeline {
    fn scratch_bytes(&self) -> usize {
        self.walk
            .as_ref()
            .map_or(0, GraphWalk::scratch_bytes)
            .max(self.scan.as_ref().map_or(0, Scan::scratch_bytes))
    }

    fn launches(&self, descriptor: u64, scratch: u64, io: &BatchAddresses) -> Vec<Launch> {
        let by_codes = (self.reads == Reads::None).into();
        let batch = BatchArgs {
            k: self.k as u32,
            by_codes,
            filter: self.filter.args,
            ..io.batch(descriptor, self.queries)
        };
        let mut launches = self.walk.as_ref().map_or_else(Vec::new, |walk| walk.launches(&batch, scratch));
        if self.walk.is_some() && self.scan.is_some() {
            launches.push(Launch::new(Kernel::CountGivenUp, 1, RESCORE_THREADS, &batch));
        }
        launches.extend(self.scan.iter().flat_map(|scan| scan.launches(&batch, scratch)));
        launches
    }
}
