//! The launches of a graph search: one for a few queries, and several for a batch.

use super::code_scan::CodeScan;
use crate::cuda::kernels::{
    BatchArgs, ChooseEntries, CodingSpace, DEFERRED_HEAD, Descriptor, DeviceCodes, DeviceEdges, DistanceKind,
    EncodeQueries, FINALISTS, GivenUp, Kernel, LINE, LONGEST_RUN, Launch, MOST_WALK_THREADS, ORDER_BINS,
    OrderQueries, PatienceArgs, Project, TILE, WARP, WalkArgs, WarpWalk,
};
use crate::cuda::runtime::Limits;
use crate::cuda::storage::{ArenaLayout, DeviceIndex, Scorer, arena_bytes};
use crate::graph::MAX_ENTRIES;
use crate::search::patience::HEAD_START;
use crate::search::{MAX_BEAM, Walk, WalkPlan};
use crate::types::{Metric, RowHome};

const KEY: usize = size_of::<u64>();

/// A bound on the scratch memory for a slice of queries.
const SLICE_BYTES: usize = 128 << 20;

/// A block expands a row for each of its warps in a step, so it sees more than a warp walk with the same beam.
/// With a beam shorter by this much, a whole block reaches about the same recall.
const BLOCK_HEAD_START: usize = 20;

/// A batch that is too large for whole blocks, and would leave most warps idle, gets blocks of this many threads.
const SMALL_BLOCK: usize = 128;

/// A warp has room for at least this beam. Longer walks would end well after the rest of their batch, so they are
/// left to blocks, unless a scan is cheaper.
const WARP_BEAM: usize = 256;

/// Entries are measured in parts of about this many. The parts decide where a walk starts, so they must not
/// follow the size of the batch.
const ENTRIES_A_PART: usize = 3 * TILE;
const MOST_ENTRY_PARTS: usize = 16;
const _: () = assert!(2 * MAX_ENTRIES <= MOST_ENTRY_PARTS * LONGEST_RUN);

/// Rows within this many standard errors of the k-th are measured exactly; more, the more patient a walk is.
const RERANK_SIGMAS: f32 = 2.7;
const SIGMAS_A_FACTOR: f32 = 0.45;

/// Short codes need this many fewer, since their rows are held against an exact distance.
const SIGMAS_SAVED: f32 = 0.5;

/// About how many rows the queries of a scan look at between them, for a first distance to beat.
const SEEDS: usize = 1 << 22;
const SEEDS_A_QUERY: [usize; 2] = [1024, 16_384];

/// One block looks at a query's seeds, and all share the rows that beat them. If those are on the GPU, one seed in
/// this many rows is enough.
const ROWS_A_SEED: usize = 32;

/// The table of visited rows of a warp that goes on over the rows themselves.
const SECOND_TABLE_BYTES: usize = 1024;

/// No less than the shared memory that the block walk declares for itself.
const BLOCK_STATIC_BYTES: usize = 7680;

fn rerank_sigmas(factor: f32) -> f32 {
    RERANK_SIGMAS.max(SIGMAS_A_FACTOR * factor)
}

/// How many deviations a rerank looks past the k-th, for a walk whose patience has that `factor`.
pub(crate) fn tail_sigmas(factor: f32) -> f32 {
    rerank_sigmas(factor) - SIGMAS_SAVED
}

pub(crate) struct GraphWalk {
    plan: WalkPlan,
    edges: DeviceEdges,
    scorer: Scorer,
    kernels: (Kernel, Kernel),
    /// The bytes that a walk reads of a row.
    stride: usize,
    padded_dim: usize,
    /// Of a query's code, and the bits of each.
    values: usize,
    bits: u32,
    /// If that is short.
    projected: Option<CodingSpace>,
    /// If not 0, there is no walk: each query looks at one in this many of the rows to be scanned, and gives up.
    seed_step: usize,
    pub limits: Limits,
    queries: usize,
    entry_parts: usize,
    /// Whether the queries of a batch are gauged as they are coded.
    needs_gauges: bool,
    /// Without it, a query that gives up is only flagged.
    pub scan: Option<CodeScan>,
}

/// For a slice of the queries. Only warps need all but the last.
struct Arrays {
    codes: DeviceCodes,
    project: Option<Project>,
    finalists: u64,
    nearest_entry: u64,
    order: u64,
    gauges: u64,
    deferred: u64,
    given_up: GivenUp,
}

impl GraphWalk {
    pub fn new(index: &DeviceIndex, mut plan: WalkPlan, scorer: Scorer, queries: usize) -> Self {
        if index.axes.is_some() && plan.patience.is_some() {
            // The hits may lie this deep in the order of short codes.
            plan.rule.beam = plan.rule.beam.max(5 * plan.k / 2).min(MAX_BEAM);
        }
        let limits = index.limits;
        let shape = &index.descriptor;
        let stride = if scorer == Scorer::Raw { shape.rows.stride } else { shape.codes.stride } as usize;
        let (values, bits) = index.entry_coding();
        Self {
            plan,
            edges: shape.edges,
            scorer,
            kernels: scorer.kernels(index.row_type.element, stride),
            stride,
            padded_dim: shape.row_space.padded_dim as usize,
            values,
            bits,
            projected: index.axes.as_ref().map(|_| shape.query_space),
            seed_step: 0,
            limits,
            queries,
            entry_parts: (shape.entry_count as usize).div_ceil(ENTRIES_A_PART).clamp(1, MOST_ENTRY_PARTS),
            needs_gauges: plan.patience.is_some()
                && scorer.code_bits().is_some()
                && index.metric != Metric::SquaredL2,
            scan: None,
        }
    }

    /// Only starts a scan of `rows` rows by their codes.
    pub fn seeds(index: &DeviceIndex, k: usize, rows: usize, scorer: Scorer, queries: usize) -> Self {
        let plan = WalkPlan { rule: Walk::whole(k), patience: None, k, depth: k, usual_depth: k };
        let enough = if index.home == RowHome::Device { rows / ROWS_A_SEED } else { rows };
        let seeds = (SEEDS / queries).min(enough).clamp(SEEDS_A_QUERY[0], SEEDS_A_QUERY[1]);
        Self { seed_step: (rows / seeds).max(1), ..Self::new(index, plan, scorer, queries) }
    }

    pub fn only_seeds(&self) -> bool {
        self.seed_step > 0
    }

    /// The largest batch in which each query gets a whole block.
    pub fn most_block_walks(limits: Limits) -> usize {
        4 * limits.multiprocessors
    }

    /// The largest in which each gets a small one.
    pub fn most_small_block_walks(limits: Limits) -> usize {
        8 * limits.multiprocessors
    }

    fn is_for_few(&self) -> bool {
        self.only_seeds() || self.queries <= Self::most_block_walks(self.limits) || self.has_small_blocks()
    }

    /// A patient walk's rule is made for whole blocks, and for warps.
    fn has_small_blocks(&self) -> bool {
        let sizes = Self::most_block_walks(self.limits) + 1..=Self::most_small_block_walks(self.limits);
        sizes.contains(&self.queries) && !self.only_seeds() && !self.is_patient()
    }

    fn block_threads(&self) -> usize {
        if self.has_small_blocks() { SMALL_BLOCK } else { MOST_WALK_THREADS }
    }

    pub fn is_patient(&self) -> bool {
        self.plan.patience.is_some()
    }

    /// Whether a launch follows the walk's own, and so may still run when every query is answered.
    pub fn has_sequel(&self) -> bool {
        self.scan.is_some() || self.defers()
    }

    fn defers(&self) -> bool {
        !self.is_for_few() && self.plan.patience.is_some_and(|patience| self.warp_room() < patience.scan_beam)
    }

    /// The longest list of a warp.
    fn warp_room(&self) -> usize {
        let beam = self.plan.rule.beam;
        if self.is_patient() { (2 * beam).clamp(WARP_BEAM, MAX_BEAM) } else { beam }
    }

    /// The longest list of a block that is patient. Each step reaches some way past the beam.
    fn block_room(&self) -> usize {
        self.plan.patience.map_or(0, |patience| (patience.scan_beam * 9 / 8).min(MAX_BEAM))
    }

    fn slice_queries(&self) -> usize {
        let projecting = self.projected.map_or(0, |_| self.values * (1 + size_of::<f32>()));
        let for_warps = self.padded_dim + projecting + self.entry_parts * FINALISTS * size_of::<f32>();
        let most = SLICE_BYTES / (for_warps + self.scan.as_ref().map_or(0, CodeScan::bytes_a_query));
        // Each slice ends in a wait for its longest walk, so they are as few and even as can be.
        self.queries.div_ceil(self.queries.div_ceil(most))
    }

    fn arrays(&self, arena: &mut ArenaLayout) -> Arrays {
        let warps = if self.is_for_few() { 0 } else { self.slice_queries() };
        Arrays {
            codes: arena.codes(warps, self.values, self.bits),
            project: self.projected.map(|space| Project {
                space,
                ..Project::lay_out(arena, warps, self.padded_dim, self.values)
            }),
            finalists: arena.array::<f32>(warps * self.entry_parts * FINALISTS),
            nearest_entry: arena.array::<u64>(warps),
            order: arena.array::<u32>(warps),
            gauges: if self.needs_gauges { arena.array::<[f32; 2]>(warps) } else { 0 },
            deferred: if self.defers() { arena.array::<u32>(DEFERRED_HEAD + warps) } else { 0 },
            given_up: self.scan.map(|scan| scan.arrays(arena, self.slice_queries())).unwrap_or_default(),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        arena_bytes(|arena| self.arrays(arena))
    }

    pub fn launches(&self, batch: &BatchArgs, scratch: u64) -> Vec<Launch> {
        let at = self.arrays(&mut ArenaLayout::at(scratch));
        let total = batch.queries.count as usize;
        let step = self.slice_queries();
        let mut launches = Vec::new();
        for first in (0..total).step_by(step) {
            let count = step.min(total - first);
            let slice = batch.slice(first, count);
            let WalkPlan { rule, depth, .. } = self.plan;
            if self.is_for_few() {
                let head_start = BLOCK_HEAD_START * self.block_threads() / MOST_WALK_THREADS;
                let shorter = rule.beam.saturating_sub(head_start).max(depth);
                let beam = if self.is_patient() { rule.beam } else { shorter };
                launches.push(self.block_walk(&slice, &at, beam, count));
            } else {
                self.warp_walk(&slice, &at, &mut launches);
            }
            if self.defers() {
                // These are known to be long.
                let beam = (2 * self.warp_room()).min(self.block_room());
                launches.push(self.block_walk(&slice, &at, beam, self.limits.multiprocessors));
            }
            launches.extend(self.scan.map(|scan| scan.launch(&slice, at.given_up)));
        }
        launches
    }

    /// All but the layout of shared memory. That much of the head start is `discounted`.
    fn args(
        &self,
        batch: &BatchArgs,
        at: &Arrays,
        beam: usize,
        most_beam: usize,
        discounted: f32,
    ) -> WalkArgs {
        let WalkPlan { rule, patience, k, depth, usual_depth } = self.plan;
        let patience = patience.map_or(PatienceArgs::default(), |patience| PatienceArgs {
            factor: patience.factor,
            power: patience.power,
            least_growth: patience.least_growth,
            ties_are_copies: patience.ties_are_copies.into(),
            discount: patience.factor * discounted,
            window: patience.window.min(beam) as u32,
            first_beam: patience.first_beam as u32,
            scan_beam: patience.scan_beam as u32,
        });
        WalkArgs {
            batch: *batch,
            edges: self.edges,
            given_up: at.given_up,
            deferred: at.deferred,
            patience,
            beam: beam as u32,
            most_beam: most_beam as u32,
            goal: k as u32,
            depth: depth as u32,
            usual_depth: usual_depth as u32,
            floor: if self.is_patient() { most_beam } else { rule.floor } as u32,
            reach: rule.reach,
            rerank_sigmas: rerank_sigmas(patience.factor),
            tail_sigmas: tail_sigmas(patience.factor),
            seed_step: self.seed_step as u32,
            ..WalkArgs::default()
        }
    }

    /// Lays out shared memory: `list_bytes`, the query's code and factors, the visited table, the query's values.
    /// Gives the bytes in all.
    fn lay_out(
        &self,
        walk: &mut WalkArgs,
        list_bytes: usize,
        visited_bits: u32,
        values_over_visited: bool,
    ) -> usize {
        let code_at = list_bytes.next_multiple_of(16);
        let is_raw = self.scorer == Scorer::Raw;
        let visited_at = code_at + if is_raw { self.stride } else { self.padded_dim + 16 };
        let visited_end = visited_at + (size_of::<u32>() << visited_bits);
        let values_at = if values_over_visited { visited_at } else { visited_end };
        walk.visited_bits = visited_bits;
        walk.code_at = code_at as u32;
        walk.visited_at = visited_at as u32;
        walk.values_at = values_at as u32;
        // A walk on raw rows needs the values only to hand them to a scan.
        let values = if is_raw && self.scan.is_none() { 0 } else { self.padded_dim * size_of::<f32>() };
        let second_table = if values_over_visited && !is_raw { SECOND_TABLE_BYTES } else { 0 };
        visited_end.max(values_at + values + second_table)
    }

    fn block_walk(&self, batch: &BatchArgs, at: &Arrays, beam: usize, blocks: usize) -> Launch {
        let threads = self.block_threads();
        let most_beam = self.block_room().max(beam);
        // Its wide steps make up for the head start, except for an outlier.
        let mut walk = self.args(batch, at, beam, most_beam, HEAD_START);
        let list_bytes = ((2 * most_beam + threads) * KEY).max(self.padded_dim * size_of::<f32>());
        let mut shared = 0;
        for visited_bits in (11..=(16 * threads).ilog2()).rev() {
            shared = self.lay_out(&mut walk, list_bytes, visited_bits, false);
            if shared + BLOCK_STATIC_BYTES <= self.limits.shared_per_block {
                break;
            }
        }
        Launch::new(self.kernels.1, blocks, threads, &walk).with_shared(shared)
    }

    fn warp_walk(&self, batch: &BatchArgs, at: &Arrays, launches: &mut Vec<Launch>) {
        let Arrays { codes, finalists, gauges, deferred, .. } = *at;
        let BatchArgs { index, queries, .. } = *batch;
        let count = queries.count as usize;
        // Queries that all run at once gain nothing from an order.
        let ordered = count > 12 * self.limits.multiprocessors;
        let (nearest_entry, order) = if ordered { (at.nearest_entry, at.order) } else { (0, 0) };
        let kind = DistanceKind::ESTIMATE;
        let encode =
            EncodeQueries { index, queries, codes, nearest_entry, deferred, gauges, kind, unused: 0 };
        match at.project {
            None => launches.push(encode.launch()),
            Some(room) => {
                let projection = index + std::mem::offset_of!(Descriptor, projection) as u64;
                launches.push(
                    EncodeQueries { codes: room.whole, kind: DistanceKind::TO_PROJECT, ..encode }.launch(),
                );
                launches.extend(Project { projection, codes, count: queries.count, ..room }.launches());
            }
        }

        let choose =
            ChooseEntries { index, queries: codes, finalists, nearest_entry, count: count as u32, unused: 0 };
        let kernel = if self.bits == 1 { Kernel::ChooseEntriesByBits } else { Kernel::ChooseEntries };
        launches
            .push(Launch::sweep(kernel, count.div_ceil(TILE), &codes, &choose).in_parts(self.entry_parts));
        if ordered {
            let sort = OrderQueries { index, nearest_entry, order, count: count as u32, unused: 0 };
            launches.push(Launch::new(Kernel::OrderQueries, 1, ORDER_BINS, &sort));
        }

        let beam = self.plan.rule.beam;
        // A walk meets about 12 new rows a step. Short rows let so many walks run at once that
        // larger tables would crowd out the L1 cache.
        let most_bits = if self.stride > LINE && self.kernels.0 != Kernel::WarpWalkBits192 { 11 } else { 10 };
        let recent_bits = (12 * beam).next_power_of_two().ilog2().clamp(9, most_bits);
        let mut walk = self.args(batch, at, beam, self.warp_room(), 0.0);
        let list_bytes = (self.warp_room() + WARP) * KEY;
        let shared = self.lay_out(&mut walk, list_bytes, recent_bits, self.scorer != Scorer::Rows);
        let entry_parts = self.entry_parts as u32;
        let job = WarpWalk {
            walk,
            query_codes: codes,
            entry_finalists: finalists,
            order,
            gauges,
            entry_parts,
            unused: 0,
        };
        launches.push(Launch::new(self.kernels.0, count, WARP, &job).with_shared(shared));
    }
}
