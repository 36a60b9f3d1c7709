//! The launches of a graph search: one for a few queries, and four for a batch.

use crate::cuda::kernels::{
    BatchArgs, ChooseEntries, DeviceCodes, DistanceKind, EncodeQueries, FINALISTS, Kernel, LINE, Launch,
    MOST_WALK_THREADS, ORDER_BINS, OrderQueries, TILE, WARP, WalkArgs, WarpWalk,
};
use crate::cuda::runtime::Limits;
use crate::cuda::storage::{ArenaLayout, DeviceIndex, Scorer, arena_bytes};
use crate::search::{FilteredWalk, Walk};
use crate::types::ElementType;

const KEY: usize = size_of::<u64>();

/// A bound on the scratch memory for a slice of queries.
const SLICE_BYTES: usize = 64 << 20;

/// The block walk expands 16 rows a step, so it sees more than a warp walk with the same beam.
/// With a beam shorter by this much, the two reach about the same recall.
const BLOCK_HEAD_START: usize = 20;

/// Rows within this many standard errors of the k-th are measured exactly.
const RERANK_SIGMAS: f32 = 2.7;

/// Codes whose standard error is this share of a distance cannot steer a walk.
const MOST_RELATIVE_ERROR: f32 = 0.08;

/// The table of visited rows of a warp that goes on over the rows themselves.
const SECOND_TABLE_BYTES: usize = 1024;

/// No less than the shared memory that the block walk declares for itself.
const BLOCK_STATIC_BYTES: usize = 4608;

pub(crate) struct GraphWalk {
    rule: Walk,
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
    codes: DeviceCodes,
    finalists: u64,
    nearest_entry: u64,
    order: u64,
}

impl GraphWalk {
    pub fn new(index: &DeviceIndex, walk: FilteredWalk, queries: usize, element: ElementType) -> Self {
        let FilteredWalk { rule, k: goal, depth } = walk;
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
            rule: Walk { beam, ..rule },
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

    fn arrays(&self, arena: &mut ArenaLayout) -> Arrays {
        Arrays {
            codes: arena.codes(self.slice_queries, self.padded_dim, 8),
            finalists: arena.array::<f32>(self.slice_queries * self.entry_parts * FINALISTS),
            nearest_entry: arena.array::<u64>(self.slice_queries),
            order: arena.array::<u32>(self.slice_queries),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        arena_bytes(|arena| self.arrays(arena))
    }

    pub fn launches(&self, batch: &BatchArgs, scratch: u64) -> Vec<Launch> {
        if self.slice_queries == 0 {
            return vec![self.block_walk(batch)];
        }
        let at = self.arrays(&mut ArenaLayout::at(scratch));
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
        batch: &BatchArgs,
        list_bytes: usize,
        visited_bits: u32,
        values_over_visited: bool,
    ) -> (WalkArgs, usize) {
        let code_at = list_bytes.next_multiple_of(16);
        let visited_at = code_at + self.padded_dim;
        let visited_end = visited_at + (size_of::<u32>() << visited_bits);
        let values_at = if values_over_visited { visited_at } else { visited_end };
        let walk = WalkArgs {
            batch: *batch,
            beam: self.rule.beam as u32,
            goal: self.goal as u32,
            depth: self.depth as u32,
            floor: self.rule.floor as u32,
            reach: self.rule.reach,
            rerank_sigmas: RERANK_SIGMAS,
            most_relative_error: MOST_RELATIVE_ERROR,
            visited_bits,
            unused: 0,
            code_at: code_at as u32,
            visited_at: visited_at as u32,
            values_at: values_at as u32,
        };
        let second_table = if values_over_visited { SECOND_TABLE_BYTES } else { 0 };
        (walk, visited_end.max(values_at + self.padded_dim * size_of::<f32>() + second_table))
    }

    fn block_walk(&self, batch: &BatchArgs) -> Launch {
        let list_bytes =
            ((2 * self.rule.beam + MOST_WALK_THREADS) * KEY).max(self.padded_dim * size_of::<f32>());
        let (walk, shared) = match self.walk(batch, list_bytes, 13, false) {
            (_, shared) if shared + BLOCK_STATIC_BYTES > self.limits.shared_per_block => {
                self.walk(batch, list_bytes, 12, false)
            }
            roomy => roomy,
        };
        Launch::new(self.kernels.1, batch.queries.count as usize, MOST_WALK_THREADS, &walk)
            .with_shared(shared)
    }

    fn walk_slice(
        &self,
        batch: &BatchArgs,
        at: &Arrays,
        first: usize,
        count: usize,
        launches: &mut Vec<Launch>,
    ) {
        let Arrays { codes, finalists, .. } = *at;
        // Queries that all run at once gain nothing from an order.
        let ordered = count > 12 * self.limits.multiprocessors;
        let (nearest_entry, order) = if ordered { (at.nearest_entry, at.order) } else { (0, 0) };
        let index = batch.index;
        let queries = batch.queries.slice(first, count);
        launches.push(
            EncodeQueries { index, queries, codes, nearest_entry, kind: DistanceKind::ESTIMATE, unused: 0 }
                .launch(),
        );

        let choose =
            ChooseEntries { index, queries: codes, finalists, nearest_entry, count: count as u32, unused: 0 };
        launches.push(
            Launch::sweep(Kernel::ChooseEntries, count.div_ceil(TILE), &codes, &choose)
                .in_parts(self.entry_parts),
        );
        if ordered {
            let sort = OrderQueries { index, nearest_entry, order, count: count as u32, unused: 0 };
            launches.push(Launch::new(Kernel::OrderQueries, 1, ORDER_BINS, &sort));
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
