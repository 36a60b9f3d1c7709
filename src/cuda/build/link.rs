//! Builds the graph over coded rows that lie in cell order.
//!
//! Each row probes its nearest cells, takes its nearest rows there as candidates, and prunes those
//! to edges. A second prune, over each row's edges and the rows that link to it, ends the build.

use super::cells::Cells;
use crate::cuda::kernels::{
    AverageCells, CodingSpace, DEGREE, DISTANCES_STRIDE, DeviceCodes, FINALISTS, INCOMING, Kernel,
    LONGEST_RUN, Launch, NearestCentres, NearestInCells, Operands, Probes, Prune, SelectNearest, TILE,
    TILE_THREADS,
};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{ArenaLayout, allocate_arena, arena_bytes};
use crate::graph::CELLS_ALPHA;
use crate::types::Result;

/// Cells that a row probes, at most 64. More of them help at high recall, and slow the build.
const PROBES: usize = 48;

/// Rows whose candidates are held at once.
const BATCH: usize = 1 << 17;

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
    incoming: u64,
    first_copies: u64,
    probes: Probes,
    probes_a_row: usize,
    /// The centres are swept in this many parts, each with its own finalists.
    centre_parts: usize,
}

impl Linker {
    fn lay_out(arena: &mut ArenaLayout, codes: DeviceCodes, rows: usize, cells: usize) -> Self {
        let batch = rows.min(BATCH);
        let probes_a_row = cells.min(PROBES);
        let centre_parts = cells.div_ceil(LONGEST_RUN).max(8);
        let [probed, places, sorted] = [(); 3].map(|()| arena.array::<u32>(batch * probes_a_row));
        let [counts, starts, tile_starts, cell_starts] = [(); 4].map(|()| arena.array::<u32>(cells + 1));
        Self {
            codes,
            centres: arena.codes_like(cells, &codes),
            cell_starts,
            home_cells: arena.array::<u32>(rows),
            finalists: arena.array::<f32>(batch * probes_a_row.max(centre_parts) * FINALISTS),
            candidates: arena.array::<u32>(batch * TILE),
            incoming: arena.array::<u64>(rows * INCOMING),
            first_copies: arena.array::<u32>(rows),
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

pub(crate) fn working_bytes(codes: &DeviceCodes, rows: usize, cells: usize) -> usize {
    arena_bytes(|arena| Linker::lay_out(arena, *codes, rows, cells))
}

/// Fills `edges`, and calls `progress` with the share of the work that is done. Gives each slot the
/// least one among the other copies of its row that it met, if any.
pub(crate) fn link(
    stream: &BuildStream,
    space: CodingSpace,
    codes: DeviceCodes,
    cells: &Cells,
    edges: u64,
    progress: impl Fn(f32) -> Result<()>,
) -> Result<Vec<u32>> {
    let rows = cells.members.len();
    let (_memory, linker) = allocate_arena(stream, |arena| Linker::lay_out(arena, codes, rows, cells.len()))?;
    let Linker { centres, cell_starts, incoming, candidates, first_copies, .. } = linker;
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
    stream.fill(incoming, 0xff, rows * INCOMING * size_of::<u64>())?;
    stream.upload(linker.home_cells, bytemuck::cast_slice(&cells.homes()))?;

    let prune = Prune {
        codes,
        candidates,
        edges,
        incoming,
        most_edges: DEGREE as u32,
        alpha: CELLS_ALPHA,
        ..Prune::default()
    };
    for first in (0..rows).step_by(BATCH) {
        let count = BATCH.min(rows - first);
        linker.find_candidates(stream, first, count)?;
        stream.launch(&Prune { first_row: first as u32, first_copies, ..prune }.launch(count))?;
        stream.finish()?;
        progress(0.85 * (first + count) as f32 / rows as f32)?;
    }
    stream.launch(&Prune { candidates: 0, ..prune }.launch(rows))?;
    let mut firsts = vec![0; rows];
    stream.download(first_copies, bytemuck::cast_slice_mut(&mut firsts)).map(|()| firsts)
}
