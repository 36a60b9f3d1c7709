//! A search as a list of launches. Nothing here calls the driver.

use super::records::{Among, Batch, Rows};
use super::resident::Resident;
use super::scan::Scan;
use super::walk::GraphWalk;
use crate::cuda::kernels::Launch;
use crate::plan::{Plan, Request, SiftedWalk};
use crate::selection::Selection;
use crate::vectors::ElementType;

/// Rows that the exact scan gets through in the time of one step of a walk: for a lone query, and in a batch.
/// A filter is planned for batches, since its walk may have to be followed by the scan anyway.
const ROWS_A_STEP: usize = 16;
const FILTERED_ROWS_A_STEP: usize = 512;

/// The count of a query whose walk met too few rows that it may return.
pub(crate) const UNSETTLED: u32 = u32::MAX - 1;

/// The slots that a search may return, as the GPU addresses them.
#[derive(Clone, Copy)]
pub(crate) struct Sieve {
    pub(super) among: Among,
    /// The most that one query may return.
    pub allowed: usize,
    pub(super) filtered: bool,
}

impl Sieve {
    pub fn whole(slots: usize) -> Self {
        Self { among: Among { count: slots as u32, ..Among::default() }, allowed: slots, filtered: false }
    }

    /// `address` holds the selection's bitmap, and then its list.
    pub fn of(selection: &Selection, address: u64, slots: usize) -> Self {
        let words = selection.barred().map_or(0, <[u32]>::len);
        let barred = if words > 0 { address } else { 0 };
        let barred_words = words as u32;
        let (listed, count) =
            selection.listed().map_or((0, slots), |listed| (address + 4 * words as u64, listed.len()));
        let among = Among { barred, barred_words, listed, count: count as u32, ..Among::default() };
        Self { among, allowed: selection.len(slots), filtered: selection.filtered }
    }

    /// Only for a scan.
    pub(super) fn listed(listed: u64, count: usize) -> Self {
        let whole = Self::whole(count);
        Self { among: Among { listed, ..whole.among }, ..whole }
    }

    /// Only for a scan. `spans` has each query's first place and count in `listed`, which are at most `longest`.
    pub fn for_each_query(spans: u64, listed: u64, longest: usize) -> Self {
        let listed = Self::listed(listed, longest);
        Self { among: Among { spans, ..listed.among }, ..listed }
    }

    /// The same, for the queries from `first` on.
    pub fn starting_at(self, first: usize) -> Self {
        let spans =
            if self.among.spans == 0 { 0 } else { self.among.spans + (first * size_of::<[u32; 2]>()) as u64 };
        Self { among: Among { spans, ..self.among }, ..self }
    }
}

/// Where one search reads its queries and writes its answers, as the GPU addresses them. Any of it may be
/// mapped host memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Io {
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
    queries: Rows,
    k: usize,
    sieve: Sieve,
    /// With both, the scan answers the queries that the walk leaves unsettled.
    walk: Option<GraphWalk>,
    scan: Option<Scan>,
}

impl Pipeline {
    /// A walk may leave queries [`UNSETTLED`], unless it is made to [`settle`](Self::settle) them.
    pub fn new(
        index: &Resident,
        request: &Request,
        sieve: Sieve,
        queries: usize,
        element: ElementType,
    ) -> Self {
        let rows = index.len();
        let dim = index.descriptor.rows.dim as usize;
        let k = request.k.min(sieve.allowed);
        let rows_a_step = if sieve.filtered { FILTERED_ROWS_A_STEP } else { ROWS_A_STEP };
        let walk = match sieve.among {
            Among { barred: 0, listed: 0, .. } => {
                request.walk(index.metric, rows, rows_a_step).map(|rule| SiftedWalk { rule, k, depth: k })
            }
            Among { barred: 0, .. } => None,
            _ => request.sifted_walk(index.metric, rows, sieve.allowed, rows_a_step),
        };
        let walk = walk.map(|walk| GraphWalk::new(index, walk, queries, element));
        let queries = Rows::new(0, queries, dim, dim * element.bytes(), element);
        let mut pipeline = Self { queries, k, sieve, walk, scan: None };
        pipeline.scan = pipeline.walk.is_none().then(|| pipeline.scan(index, sieve.among.spans != 0));
        pipeline
    }

    /// For a search whose counts the host never sees. Idle launches take time too, so there is only
    /// one, except where a filter may leave much of a batch to it.
    pub fn settle(mut self, index: &Resident) -> Self {
        if self.walk.is_some() && self.sieve.among.barred != 0 {
            let few = self.queries.count as usize <= GraphWalk::most_block_walks(index.limits);
            let scan = self.scan(index, few || !self.sieve.filtered);
            self.scan.insert(scan).only_unsettled = true;
        }
        self
    }

    fn scan(&self, index: &Resident, one_launch: bool) -> Scan {
        // With nothing to return, there is no k-th distance for later chunks to beat.
        let rows = if self.k == 0 { 0 } else { self.sieve.among.count as usize };
        let queries = self.queries.count as usize;
        Scan::new(&index.descriptor, index.limits, rows, self.k, queries, one_launch)
    }

    pub(super) fn with_query_stride(self, stride: u32) -> Self {
        Self { queries: Rows { stride, ..self.queries }, ..self }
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
    pub fn launches(&self, descriptor: u64, scratch: u64, io: &Io) -> Vec<Launch> {
        let &Io { ids, distances, counts, status, width, watched, .. } = io;
        let batch = Batch {
            index: descriptor,
            queries: Rows { data: io.queries, ..self.queries },
            ids,
            distances,
            counts,
            bad_query: status,
            k: self.k as u32,
            width: width as u32,
            watched: watched.into(),
            unused: 0,
            among: self.sieve.among,
        };
        let mut launches = self.walk.as_ref().map_or_else(Vec::new, |walk| walk.launches(&batch, scratch));
        launches.extend(self.scan.iter().flat_map(|scan| scan.launches(&batch, scratch)));
        launches
    }
}
