//! A search as a list of launches. Nothing here calls the driver.

use super::records::{Batch, Rows};
use super::resident::Resident;
use super::scan::Scan;
use super::walk::GraphWalk;
use crate::cuda::kernels::Launch;
use crate::plan::{Plan, Request};
use crate::vectors::ElementType;

/// Rows that the exact scan gets through in the time of one step of a walk.
const ROWS_A_STEP: usize = 16;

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

impl Io {
    pub(super) fn batch(&self, descriptor: u64, queries: Rows, k: usize) -> Batch {
        let Self { ids, distances, counts, status, width, watched, .. } = *self;
        Batch {
            index: descriptor,
            queries,
            ids,
            distances,
            counts,
            bad_query: status,
            k: k as u32,
            width: width as u32,
            watched: watched.into(),
            unused: 0,
        }
    }
}

pub(crate) struct Pipeline {
    queries: Rows,
    k: usize,
    steps: Steps,
}

enum Steps {
    Walk(GraphWalk),
    Scan(Scan),
}

impl Pipeline {
    pub fn new(index: &Resident, request: &Request, queries: usize, element: ElementType) -> Self {
        let (rows, dim) = (index.descriptor.rows.count as usize, index.descriptor.rows.dim as usize);
        let k = request.k.min(rows);
        let steps = match request.walk(index.metric, rows, ROWS_A_STEP) {
            Some(walk) => Steps::Walk(GraphWalk::new(index, walk, k, queries, element)),
            None => Steps::Scan(Scan::new(&index.descriptor, index.limits, k, queries)),
        };
        Self { queries: Rows::new(0, queries, dim, dim * element.bytes(), element), k, steps }
    }

    pub fn plan(&self) -> Plan {
        match self.steps {
            Steps::Walk(_) => Plan::Graph,
            Steps::Scan(_) => Plan::Exact,
        }
    }

    /// The most queries that one launch may hold, with each answered exactly as it is alone.
    pub fn most_combined(&self) -> usize {
        match &self.steps {
            Steps::Walk(walk) => GraphWalk::most_block_walks(walk.limits),
            Steps::Scan(_) => 0,
        }
    }

    /// Bounded however many queries there are: a large batch goes in slices.
    pub fn scratch_bytes(&self) -> usize {
        match &self.steps {
            Steps::Walk(walk) => walk.scratch_bytes(),
            Steps::Scan(scan) => scan.scratch_bytes(),
        }
    }

    /// `scratch` has [`scratch_bytes`](Self::scratch_bytes), aligned to 256, with any contents.
    pub fn launches(&self, descriptor: u64, scratch: u64, io: &Io) -> Vec<Launch> {
        let batch = io.batch(descriptor, Rows { data: io.queries, ..self.queries }, self.k);
        match &self.steps {
            Steps::Walk(walk) => walk.launches(&batch, scratch),
            Steps::Scan(scan) => scan.launches(&batch, scratch),
        }
    }
}
