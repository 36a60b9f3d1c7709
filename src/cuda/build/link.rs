//! Builds the graph over coded rows that lie in cell order.
//!
//! Each row probes its nearest cells, takes its nearest rows there as candidates, and prunes those
//! to edges. A second prune, over each row's edges and the rows that link to it, ends the build.

use super::cells::{Cells, cell_count};
use crate::cuda::kernels::{
    AverageCells, CodingSpace, DEGREE, DISTANCES_STRIDE, DeviceCodes, FINALISTS, INCOMING, Kernel,
    LONGEST_RUN, Launch, NearestCentres, NearestInCells, Operands, Probes, Prune, RecordIncoming,
    SelectNearest, TILE, TILE_THREADS,
};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{ArenaLayout, allocate_arena, arena_bytes};
use crate::graph::CELLS_ALPHA;
use crate::types::{Result, Stage};

/// Cells that a row probes, at most 64. More of them help at high recall, and slow the build.
const PROBES: usize = 48;

/// Rows whose candidates are held at once, as far as memory allows. The graph is the same for any number.
const MOST_BATCH: usize = 1 << 16;
const LEAST_BATCH: usize = 1 << 10;

/// What a batch leaves of the spare memory, for the driver's rounding.
const LEFT_SPARE: usize = 4 << 20;

/// The second prune takes the rows in parts, each of which costs a pass over all edges. Later parts see the
/// edges that earlier ones have ended with, so their size follows the rows alone.
const LEAST_PART: usize = 1 << 18;
const MOST_PARTS: usize = 64;

/// The distances between all of a row's candidates.
const PRUNE_SHARED_BYTES: usize = TILE * DISTANCES_STRIDE * size_of::<f32>();

impl SelectNearest {
    fn launch(&self) -> Launch {
        Launch::warps(Kernel::SelectNearest, self.count as usize, self.runs as usize * FINALISTS, self)
    }
}

impl Prune {
    pub fn launch(&self, rows: usize) -> Launch {
        let kernel = if self.codes.bits == 8 { Kernel::PruneBytes } else { Kernel::PruneFloats };
        Launch::new(kernel, rows, TILE_THREADS, self).with_shared(PRUNE_SHARED_BYTES)
    }
}

struct Linker {
    codes: DeviceCodes,
    centres: DeviceCodes,
    cell_starts: u64,
    home_cells: u64,
    finalists: u64,
    candidates: u64,
    first_copies: u64,
    probes: Probes,
    probes_a_row: usize,
    /// The centres are swept in this many parts, each with its own finalists.
    centre_parts: usize,
}

impl Linker {
    fn lay_out(arena: &mut ArenaLayout, codes: DeviceCodes, batch: usize, cells: usize) -> Self {
        let probes_a_row = cells.min(PROBES);
        let centre_parts = cells.div_ceil(LONGEST_RUN).max(8);
        let [probed, places, sorted] = [(); 3].map(|()| arena.array::<u32>(batch * probes_a_row));
        let [counts, starts, tile_starts, cell_starts] = [(); 4].map(|()| arena.array::<u32>(cells + 1));
        Self {
            codes,
            centres: arena.codes_like(cells, &codes),
            cell_starts,
            home_cells: arena.array::<u32>(batch),
            finalists: arena.array::<f32>(batch * probes_a_row.max(centre_parts) * FINALISTS),
            candidates: arena.array::<u32>(batch * TILE),
            first_copies: arena.array::<u32>(batch),
            probes: Probes {
                cells: probed,
                places,
                counts,
                starts,
                tile_starts,
                sorted,
                count: 0,
                cell_count: cells as u32,
            },
            probes_a_row,
            centre_parts,
        }
    }

    fn find_candidates(&self, stream: &BuildStream, first: usize, count: usize) -> Result<()> {
        let Self { codes, cell_starts, home_cells, finalists, probes_a_row, .. } = *self;
        let probes = Probes { count: (count * probes_a_row) as u32, ..self.probes };
        let cells = probes.cell_count as usize;
        let first_row = first as u32;
        let choose_cells = SelectNearest {
            finalists,
            probed_cells: 0,
            cell_starts,
            home_cells,
            chosen: probes.cells,
            first_row,
            count: count as u32,
            runs: self.centre_parts as u32,
            keep: probes_a_row as u32,
        };
        let choose_rows = SelectNearest {
            probed_cells: probes.cells,
            chosen: self.candidates,
            runs: probes_a_row as u32,
            keep: TILE as u32,
            ..choose_cells
        };
        let rank_cells = NearestCentres {
            finalists,
            ..NearestCentres::new(codes, first..first + count, self.centres, cells)
        };
        let operands = Operands { queries: codes, base: codes };
        let rank_rows = NearestInCells {
            operands,
            probes,
            cell_starts,
            finalists,
            first_row,
            probes_a_row: probes_a_row as u32,
        };
        // Each cell may end in a tile that is not full.
        let most_tiles = count * probes_a_row / TILE + cells;

        stream.fill(probes.counts, 0, cells * size_of::<u32>())?;
        [
            rank_cells.launch(self.centre_parts),
            choose_cells.launch(),
            Launch::threads(Kernel::CountProbes, count * probes_a_row, &probes),
            Launch::new(Kernel::SumProbes, 1, 1024, &probes),
            Launch::threads(Kernel::SortProbes, count * probes_a_row, &probes),
            Launch::sweep(Kernel::NearestInCells, most_tiles, &codes, &rank_rows),
            choose_rows.launch(),
        ]
        .iter()
        .try_for_each(|launch| stream.launch(launch))
    }
}

/// With the largest batch.
pub(crate) fn working_bytes(codes: &DeviceCodes, rows: usize) -> usize {
    let first = arena_bytes(|arena| Linker::lay_out(arena, *codes, rows.min(MOST_BATCH), cell_count(rows)));
    first.max(part_len(rows) * INCOMING * size_of::<u32>())
}

fn part_len(rows: usize) -> usize {
    rows.div_ceil(MOST_PARTS).max(LEAST_PART).min(rows)
}

/// Fills `edges`. Gives each slot the least one among the other copies of its row that it met, if any.
pub(crate) fn link(
    stream: &BuildStream,
    space: CodingSpace,
    codes: DeviceCodes,
    cells: &Cells,
    edges: u64,
    stage: Stage<'_>,
) -> Result<Vec<u32>> {
    let rows = cells.members.len();
    let prune = Prune { codes, edges, most_edges: DEGREE as u32, alpha: CELLS_ALPHA, ..Prune::default() };
    let first_copies = prune_candidates(stream, space, prune, cells, stage.part(0.0, 0.85))?;

    let part = part_len(rows);
    let (tables, incoming) = allocate_arena(stream, |arena| arena.array::<u32>(part * INCOMING))?;
    for first in (0..rows).step_by(part) {
        let count = part.min(rows - first);
        let job = RecordIncoming {
            edges,
            incoming,
            rows: rows as u32,
            first: first as u32,
            count: count as u32,
            unused: 0,
        };
        stream.fill(incoming, 0xff, tables.len())?;
        stream.launch(&Launch::threads(Kernel::RecordIncoming, rows * DEGREE, &job))?;
        stream.launch(&Prune { incoming, first_row: job.first, ..prune }.launch(count))?;
        stream.finish()?;
        stage.part(0.85, 1.0).report_count(first + count, rows)?;
    }
    Ok(first_copies)
}

fn prune_candidates(
    stream: &BuildStream,
    space: CodingSpace,
    prune: Prune,
    cells: &Cells,
    stage: Stage<'_>,
) -> Result<Vec<u32>> {
    let rows = cells.members.len();
    let codes = prune.codes;
    let spare = stream.spare_bytes()?.saturating_sub(LEFT_SPARE);
    let mut batch = rows.min(MOST_BATCH);
    while batch > LEAST_BATCH
        && arena_bytes(|arena| Linker::lay_out(arena, codes, batch, cells.len())) > spare
    {
        batch /= 2;
    }
    let (_memory, linker) =
        allocate_arena(stream, |arena| Linker::lay_out(arena, codes, batch, cells.len()))?;
    let Linker { centres, cell_starts, candidates, first_copies, .. } = linker;
    stream.upload(cell_starts, bytemuck::cast_slice(&cells.starts))?;
    let average = AverageCells {
        space,
        points: codes,
        centres,
        members: 0,
        cell_starts,
        cells: cells.len() as u32,
        unused: 0,
    };
    stream.launch(&average.launch())?;

    // Each row's home cell gives way to its first copy.
    let mut firsts = cells.homes();
    for (first, firsts) in (0..).step_by(batch).zip(firsts.chunks_mut(batch)) {
        stream.upload(linker.home_cells, bytemuck::cast_slice(firsts))?;
        linker.find_candidates(stream, first, firsts.len())?;
        stream.launch(
            &Prune { first_row: first as u32, candidates, first_copies, ..prune }.launch(firsts.len()),
        )?;
        stream.download(first_copies, bytemuck::cast_slice_mut(firsts))?;
        stage.report_count(first + firsts.len(), rows)?;
    }
    Ok(firsts)
}
