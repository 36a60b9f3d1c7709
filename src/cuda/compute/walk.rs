//! The launches of a graph search: one for a few queries, and four for a batch.

use super::carve::{Carver, measure};
use super::precision::Precision;
use super::records::{Batch, Codes, records};
use super::resident::Resident;
use super::space::EncodeQueries;
use super::sweep::{self, FINALISTS, TILE};
use crate::cuda::Limits;
use crate::cuda::kernels::{Kernel, Launch};
use crate::metric::Metric;
use crate::plan::{self, SiftedWalk};
use crate::vectors::ElementType;

const WARP: usize = 32;

/// A line of the L2 cache. A walk reads rows in whole and half lines.
pub(super) const LINE: usize = 128;
const KEY: usize = size_of::<u64>();

/// A bound on the scratch memory for a slice of queries.
const SLICE_BYTES: usize = 64 << 20;

const ORDER_THREADS: usize = 1024;
const BLOCK_THREADS: usize = 512;

/// The block walk expands 16 rows a step, so it sees more than a warp walk with the same beam.
/// With a beam shorter by this much, the two reach about the same recall.
const BLOCK_HEAD_START: usize = 20;

/// Rows within this many standard errors of the k-th are measured exactly.
const DOUBT: f32 = 2.7;

/// Codes whose standard error is this share of a distance cannot steer a walk.
const BLUR: f32 = 0.08;

/// The table of visited rows of a warp that goes on over the rows themselves.
const SECOND_TABLE_BYTES: usize = 1024;

/// No less than the shared memory that the block walk declares for itself.
const BLOCK_STATIC_BYTES: usize = 4608;

/// What a walk reads to measure a row; see `kernels/scorers.cuh`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scorer {
    Raw,
    Nibbles,
    Bytes,
    Rows,
}

impl Scorer {
    pub fn reads_raw_rows(element: ElementType, metric: Metric) -> bool {
        element.bytes() == 1 && metric == Metric::SquaredL2
    }

    pub fn choose(element: ElementType, metric: Metric, precision: Precision, rows_on_host: bool) -> Self {
        match precision {
            _ if Self::reads_raw_rows(element, metric) && !rows_on_host => Self::Raw,
            Precision::Nibbles => Self::Nibbles,
            Precision::Bytes => Self::Bytes,
            Precision::Floats => Self::Rows,
        }
    }

    pub fn code_bits(self) -> Option<u32> {
        match self {
            Self::Nibbles => Some(4),
            Self::Bytes => Some(8),
            Self::Raw | Self::Rows => None,
        }
    }

    /// The warp walk and the block walk that suit rows or codes of `stride` bytes.
    fn kernels(self, element: ElementType, stride: usize) -> (Kernel, Kernel) {
        let signed = element == ElementType::I8;
        let whole_lines = stride.is_multiple_of(LINE);
        match self {
            Self::Raw if signed && whole_lines => (Kernel::WarpWalkSigned128, Kernel::BlockWalkSigned128),
            Self::Raw if signed => (Kernel::WarpWalkSigned192, Kernel::BlockWalkSigned192),
            Self::Raw if whole_lines => (Kernel::WarpWalkUnsigned128, Kernel::BlockWalkUnsigned128),
            Self::Raw => (Kernel::WarpWalkUnsigned192, Kernel::BlockWalkUnsigned192),
            Self::Nibbles if stride.is_multiple_of(3 * LINE) => {
                (Kernel::WarpWalkNibbles384, Kernel::BlockWalkNibbles384)
            }
            Self::Nibbles if whole_lines => (Kernel::WarpWalkNibbles128, Kernel::BlockWalkNibbles128),
            Self::Nibbles => (Kernel::WarpWalkNibbles192, Kernel::BlockWalkNibbles192),
            Self::Bytes => (Kernel::WarpWalkBytes, Kernel::BlockWalkBytes),
            Self::Rows => (Kernel::WarpWalkRows, Kernel::BlockWalkRows),
        }
    }
}

records! {
    struct Walk {
        batch: Batch,
        beam: u32,
        goal: u32,
        depth: u32,
        floor: u32,
        reach: f32,
        doubt: f32,
        blur: f32,
        visited_bits: u32,
        unused: u32,
        code_at: u32,
        visited_at: u32,
        values_at: u32,
    }

    struct WarpWalk { walk: Walk, query_codes: Codes, entry_finalists: u64, order: u64, entry_parts: u32, first_query: u32 }
    struct ChooseEntries { index: u64, queries: Codes, finalists: u64, nearest_entry: u64, count: u32, unused: u32 }
    struct OrderQueries { index: u64, nearest_entry: u64, order: u64, count: u32, unused: u32 }
}

pub(super) struct GraphWalk {
    rule: plan::Walk,
    goal: usize,
    depth: usize,
    /// The size of the warp walk's table of visited rows.
    recent_bits: u32,
    scorer: Scorer,
    kernels: (Kernel, Kernel),
    padded_dim: usize,
    pub limits: Limits,
    /// 0 when each query gets a whole block.
    slice_queries: usize,
    entry_parts: usize,
}

struct Arrays {
    codes: Codes,
    finalists: u64,
    nearest_entry: u64,
    order: u64,
}

impl GraphWalk {
    pub fn new(index: &Resident, walk: SiftedWalk, queries: usize, element: ElementType) -> Self {
        let SiftedWalk { rule, k: goal, depth } = walk;
        let limits = index.limits;
        let shape = &index.descriptor;
        let scorer = match index.scorer() {
            // Rounding a query to the rows' type would change its ranking.
            Scorer::Raw if element != index.element => Scorer::Rows,
            scorer => scorer,
        };
        let stride = if scorer == Scorer::Raw { shape.rows.stride } else { shape.codes.stride };
        let padded_dim = shape.row_space.padded_dim as usize;
        // Split the entries until there are two blocks for each multiprocessor.
        let entry_parts = (2 * limits.multiprocessors / queries.div_ceil(TILE).max(1)).clamp(1, 16);
        let bytes_a_query = padded_dim + entry_parts * FINALISTS * size_of::<f32>();
        let few = queries <= Self::most_block_walks(limits);
        let slice_queries = if few { 0 } else { queries.min(SLICE_BYTES / bytes_a_query) };
        let beam = if few { rule.beam.saturating_sub(BLOCK_HEAD_START).max(depth) } else { rule.beam };
        // A walk meets about 12 new rows a step. Short rows let so many walks run at once that
        // larger tables would crowd out the L1 cache.
        let most_bits = if stride as usize > LINE { 11 } else { 10 };
        Self {
            rule: plan::Walk { beam, ..rule },
            goal,
            depth,
            recent_bits: (12 * beam).next_power_of_two().ilog2().clamp(9, most_bits),
            scorer,
            kernels: scorer.kernels(index.element, stride as usize),
            padded_dim,
            limits,
            slice_queries,
            entry_parts,
        }
    }

    /// The largest batch in which each query gets a whole block.
    pub fn most_block_walks(limits: Limits) -> usize {
        4 * limits.multiprocessors
    }

    fn arrays(&self, carver: &mut Carver) -> Arrays {
        Arrays {
            codes: carver.codes(self.slice_queries, self.padded_dim, 8),
            finalists: carver.array::<f32>(self.slice_queries * self.entry_parts * FINALISTS),
            nearest_entry: carver.array::<u64>(self.slice_queries),
            order: carver.array::<u32>(self.slice_queries),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        measure(|carver| self.arrays(carver))
    }

    pub fn launches(&self, batch: &Batch, scratch: u64) -> Vec<Launch> {
        if self.slice_queries == 0 {
            return vec![self.block_walk(batch)];
        }
        let at = self.arrays(&mut Carver::at(scratch));
        let total = batch.queries.count as usize;
        let mut launches = Vec::with_capacity(4);
        for first in (0..total).step_by(self.slice_queries) {
            self.walk_slice(batch, &at, first, self.slice_queries.min(total - first), &mut launches);
        }
        launches
    }

    /// Lays out shared memory: `list_bytes`, the query's code, the visited table, the query's values.
    /// Gives the bytes in all.
    fn walk(
        &self,
        batch: &Batch,
        list_bytes: usize,
        visited_bits: u32,
        values_over_visited: bool,
    ) -> (Walk, usize) {
        let code_at = list_bytes.next_multiple_of(16);
        let visited_at = code_at + self.padded_dim;
        let visited_end = visited_at + (size_of::<u32>() << visited_bits);
        let values_at = if values_over_visited { visited_at } else { visited_end };
        let walk = Walk {
            batch: *batch,
            beam: self.rule.beam as u32,
            goal: self.goal as u32,
            depth: self.depth as u32,
            floor: self.rule.floor as u32,
            reach: self.rule.reach,
            doubt: DOUBT,
            blur: BLUR,
            visited_bits,
            unused: 0,
            code_at: code_at as u32,
            visited_at: visited_at as u32,
            values_at: values_at as u32,
        };
        let second_table = if values_over_visited { SECOND_TABLE_BYTES } else { 0 };
        (walk, visited_end.max(values_at + self.padded_dim * size_of::<f32>() + second_table))
    }

    fn block_walk(&self, batch: &Batch) -> Launch {
        let list_bytes = ((2 * self.rule.beam + BLOCK_THREADS) * KEY).max(self.padded_dim * size_of::<f32>());
        let (walk, shared) = match self.walk(batch, list_bytes, 13, false) {
            (_, shared) if shared + BLOCK_STATIC_BYTES > self.limits.shared_per_block => {
                self.walk(batch, list_bytes, 12, false)
            }
            roomy => roomy,
        };
        Launch::new(self.kernels.1, batch.queries.count as usize, BLOCK_THREADS, &walk).with_shared(shared)
    }

    fn walk_slice(&self, batch: &Batch, at: &Arrays, first: usize, count: usize, launches: &mut Vec<Launch>) {
        let Arrays { codes, finalists, .. } = *at;
        // Queries that all run at once gain nothing from an order.
        let ordered = count > 12 * self.limits.multiprocessors;
        let (nearest_entry, order) = if ordered { (at.nearest_entry, at.order) } else { (0, 0) };
        let index = batch.index;
        let queries = batch.queries.slice(first, count);
        launches.push(EncodeQueries { index, queries, codes, nearest_entry, ..Default::default() }.launch());

        let choose =
            ChooseEntries { index, queries: codes, finalists, nearest_entry, count: count as u32, unused: 0 };
        launches.push(
            sweep::launch(Kernel::ChooseEntries, count.div_ceil(TILE), &codes, &choose)
                .in_parts(self.entry_parts),
        );
        if ordered {
            let sort = OrderQueries { index, nearest_entry, order, count: count as u32, unused: 0 };
            launches.push(Launch::new(Kernel::OrderQueries, 1, ORDER_THREADS, &sort));
        }

        let list_bytes = (self.rule.beam + WARP) * KEY;
        let (walk, shared) = self.walk(batch, list_bytes, self.recent_bits, self.scorer != Scorer::Rows);
        let entry_parts = self.entry_parts as u32;
        let first_query = first as u32;
        let job = WarpWalk {
            walk,
            query_codes: codes,
            entry_finalists: finalists,
            order,
            entry_parts,
            first_query,
        };
        launches.push(Launch::new(self.kernels.0, count, WARP, &job).with_shared(shared));
    }
}
