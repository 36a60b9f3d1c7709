//! The launches of an exact search. `kernels/search/scan.cu` explains the method.

use crate::cuda::kernels::{
    BatchArgs, Descriptor, DeviceCodes, DistanceKind, EncodeChunk, EncodeQueries, Kernel, Launch, Operands,
    RESCORE_THREADS, Rescore, Shortlist, Shuffle, TILE,
};
use crate::cuda::runtime::Limits;
use crate::cuda::storage::{ArenaLayout, arena_bytes};

/// Bounds on the scratch memory for a chunk of rows, and for a slice of queries.
const CHUNK_BYTES: usize = 32 << 20;
const SLICE_BYTES: usize = 96 << 20;
const MOST_CHUNK_ROWS: usize = 1 << 16;

/// A chunk this many times the rows before it shortlists about that many times `k`.
const GROWTH: usize = 4;

pub(crate) struct Scan {
    rows: usize,
    padded_dim: usize,
    k: usize,
    /// The first rows are all measured exactly, since there is no distance to beat yet.
    first_rows: usize,
    chunk_rows: usize,
    slice_queries: usize,
    multiprocessors: usize,
    /// Leaves alone the queries that a walk before it has answered.
    pub only_flagged: bool,
}

struct Arrays {
    best: u64,
    limits: u64,
    marks: u64,
    queries: DeviceCodes,
    chunk: DeviceCodes,
}

impl Scan {
    /// A pass over `rows` slots. In `one_launch` it measures them all exactly, which is slow for many.
    pub fn new(
        index: &Descriptor,
        limits: Limits,
        rows: usize,
        k: usize,
        queries: usize,
        one_launch: bool,
    ) -> Self {
        let padded_dim = index.row_space.padded_dim as usize;
        // A few queries leave the card idle, so for them more rows cost less than more launches.
        let first_rows = (2 * k).max(if queries <= limits.multiprocessors { 1024 } else { 128 });
        let first_rows = if one_launch { rows } else { first_rows.min(rows) };
        let chunk_rows =
            (rows - first_rows).min(CHUNK_BYTES / padded_dim).min(MOST_CHUNK_ROWS).next_multiple_of(TILE);
        let bytes_a_query = 2 * k * size_of::<u64>() + chunk_rows / 8 + padded_dim;
        let slice_queries = queries.min(SLICE_BYTES / bytes_a_query);
        Self {
            rows,
            padded_dim,
            k,
            first_rows,
            chunk_rows,
            slice_queries,
            multiprocessors: limits.multiprocessors,
            only_flagged: false,
        }
    }

    fn arrays(&self, arena: &mut ArenaLayout) -> Arrays {
        Arrays {
            best: arena.array::<u64>(self.slice_queries * 2 * self.k),
            limits: arena.array::<f32>(self.slice_queries),
            marks: arena.array::<u8>(self.slice_queries * self.chunk_rows / 8),
            queries: arena.codes(self.slice_queries, self.padded_dim, 8),
            chunk: arena.codes(self.chunk_rows, self.padded_dim, 8),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        arena_bytes(|arena| self.arrays(arena))
    }

    pub fn launches(&self, batch: &BatchArgs, scratch: u64) -> Vec<Launch> {
        let at = self.arrays(&mut ArenaLayout::at(scratch));
        let total = batch.queries.count as usize;
        let mut launches = Vec::new();
        for first in (0..total).step_by(self.slice_queries) {
            self.scan_slice(batch, &at, first, self.slice_queries.min(total - first), &mut launches);
        }
        launches
    }

    fn scan_slice(
        &self,
        batch: &BatchArgs,
        at: &Arrays,
        first_query: usize,
        queries: usize,
        launches: &mut Vec<Launch>,
    ) {
        let shuffle = Shuffle::new(self.rows, 0);
        let marks_stride = (self.chunk_rows / 16) as u32;
        let order_from = |done: usize| Shuffle { first: shuffle.row(done, self.rows), ..shuffle };
        let rescore = |done: usize, rows: usize| {
            let job = Rescore {
                batch: *batch,
                best: at.best,
                limits: at.limits,
                marks: if done == 0 { 0 } else { at.marks },
                order: order_from(done),
                rows: rows as u32,
                marks_stride,
                is_last: (done + rows == self.rows).into(),
                first_query: first_query as u32,
                only_flagged: self.only_flagged.into(),
                unused: 0,
            };
            Launch::new(Kernel::Rescore, queries, RESCORE_THREADS, &job)
                .with_shared(self.padded_dim * size_of::<f32>())
        };
        launches.push(rescore(0, self.first_rows));
        if self.first_rows == self.rows {
            return;
        }

        let slice = batch.queries.slice(first_query, queries);
        let encode = EncodeQueries {
            index: batch.index,
            queries: slice,
            codes: at.queries,
            kind: DistanceKind::LOWER_BOUND,
            ..Default::default()
        };
        launches.push(encode.launch());
        let tiles = queries.div_ceil(TILE);
        let mut done = self.first_rows;
        while done < self.rows {
            let rows = (GROWTH * done).min(self.chunk_rows).min(self.rows - done);
            // Enough blocks for several rounds on every multiprocessor, so that the last round is short.
            let rows_a_block = (rows * tiles).div_ceil(16 * self.multiprocessors).next_multiple_of(TILE);
            let encode = EncodeChunk {
                index: batch.index,
                codes: at.chunk,
                filter: batch.filter,
                order: order_from(done),
                count: rows as u32,
                unused: 0,
            };
            let shortlist = Shortlist {
                operands: Operands { queries: at.queries, base: at.chunk },
                limits: at.limits,
                marks: at.marks,
                queries: queries as u32,
                rows: rows as u32,
                marks_stride,
                rows_a_block: rows_a_block as u32,
            };
            launches.extend([
                Launch::warps(Kernel::EncodeChunk, rows, self.padded_dim, &encode),
                Launch::sweep(Kernel::Shortlist, tiles, &at.queries, &shortlist)
                    .in_parts(rows.div_ceil(rows_a_block)),
                rescore(done, rows),
            ]);
            done += rows;
        }
    }
}
