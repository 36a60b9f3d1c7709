//! Groups points into cells by k-means, as an inverted-file (IVF) index does,
//! and orders the cells so that near ones are adjacent.

use std::ops::Range;

use crate::cuda::kernels::{
    AverageCells, CodingSpace, DeviceCodes, FINALISTS, Kernel, LONGEST_RUN, Launch, NearestCentres, Operands,
    QueryRange, Shuffle, TILE,
};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{ArenaLayout, allocate_arena, arena_bytes};
use crate::types::{Result, Stage};

const SAMPLE_A_CELL: usize = 64;
const ROUNDS: usize = 5;

/// The points that are given their cells at one time.
const STRETCH: usize = 1 << 20;

/// Cells are ordered by grouping their centres in turn, this many to a group.
const CELLS_A_GROUP: usize = 6;

impl NearestCentres {
    pub fn new(points: DeviceCodes, range: Range<usize>, centres: DeviceCodes, cells: usize) -> Self {
        let queries = QueryRange { first: range.start as u32, count: range.len() as u32 };
        let operands = Operands { queries: points, base: centres };
        Self { operands, queries, centres: cells as u32, ..Self::default() }
    }

    pub fn launch(&self, parts: usize) -> Launch {
        let tiles = (self.queries.count as usize).div_ceil(TILE);
        Launch::sweep(Kernel::NearestCentres, tiles, &self.operands.queries, self).in_parts(parts)
    }
}

impl AverageCells {
    pub fn launch(&self) -> Launch {
        Launch::warps(Kernel::AverageCells, self.cells as usize, self.space.padded_dim as usize, self)
    }
}

/// Cell `c` holds the points `members[starts[c]..starts[c + 1]]`.
#[derive(Debug, PartialEq)]
pub(crate) struct Cells {
    pub members: Vec<u32>,
    pub starts: Vec<u32>,
}

impl Cells {
    /// A stable counting sort of points by their home cell.
    fn from_homes(homes: &[u32], cells: usize) -> Self {
        let mut starts = vec![0; cells + 1];
        homes.iter().for_each(|&home| starts[home as usize + 1] += 1);
        (0..cells).for_each(|cell| starts[cell + 1] += starts[cell]);
        let mut next = starts.clone();
        let mut members = vec![0; homes.len()];
        for (point, &home) in homes.iter().enumerate() {
            members[next[home as usize] as usize] = point as u32;
            next[home as usize] += 1;
        }
        Self { members, starts }
    }

    fn singletons(members: Vec<u32>) -> Self {
        Self { starts: (0..=members.len() as u32).collect(), members }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Drops empty cells and cuts crowded ones into even pieces. Without the cut, data that
    /// k-means cannot split, such as copies of one row, would take quadratic time.
    fn bounded(self) -> Self {
        let most = (4 * self.members.len().div_ceil(self.len())).min(LONGEST_RUN) as u64;
        let mut starts = vec![0];
        for cell in self.starts.windows(2) {
            let size = u64::from(cell[1] - cell[0]);
            let pieces = size.div_ceil(most);
            starts.extend((1..=pieces).map(|piece| cell[0] + (size * piece / pieces) as u32));
        }
        Self { starts, ..self }
    }

    /// The cell at each place of `members`.
    pub fn homes(&self) -> Vec<u32> {
        let mut homes = Vec::with_capacity(self.members.len());
        self.starts[1..].iter().zip(0..).for_each(|(&end, cell)| homes.resize(end as usize, cell));
        homes
    }
}

/// How many cells `rows` rows get: about a thousand rows each, and fewer in a small index.
pub(crate) fn cell_count(rows: usize) -> usize {
    // A cell this small has all of its rows among any query's finalists.
    if rows <= FINALISTS / 2 { 1 } else { rows.isqrt().max(rows / 1000).min(1 << 19) }
}

struct Arrays {
    sample: DeviceCodes,
    centres: DeviceCodes,
    nearest: u64,
    members: u64,
    starts: u64,
}

fn arrays(arena: &mut ArenaLayout, points: &DeviceCodes, count: usize, cells: usize) -> Arrays {
    let sample = count.min(cells * SAMPLE_A_CELL);
    Arrays {
        sample: arena.codes_like(sample, points),
        centres: arena.codes_like(cells, points),
        nearest: arena.array::<u64>(count.min(STRETCH)),
        members: arena.array::<u32>(sample),
        starts: arena.array::<u32>(sample + 1),
    }
}

pub(crate) fn working_bytes(points: &DeviceCodes, count: usize) -> usize {
    arena_bytes(|arena| arrays(arena, points, count, cell_count(count)))
}

/// Splits `count` coded points into cells, none empty and none crowded.
pub(crate) fn partition(
    stream: &BuildStream,
    space: CodingSpace,
    points: DeviceCodes,
    count: usize,
    seed: u64,
    stage: Stage<'_>,
) -> Result<Cells> {
    k_means(stream, space, points, count, cell_count(count), seed, stage).map(Cells::bounded)
}

/// Some of the `cells` may be empty.
fn k_means(
    stream: &BuildStream,
    space: CodingSpace,
    points: DeviceCodes,
    count: usize,
    cells: usize,
    seed: u64,
    stage: Stage<'_>,
) -> Result<Cells> {
    if cells <= 1 {
        return Ok(Cells { members: (0..count as u32).collect(), starts: vec![0, count as u32] });
    }
    let (_memory, at) = allocate_arena(stream, |arena| arrays(arena, &points, count, cells))?;
    let average = |points: DeviceCodes, groups: &Cells, centres: DeviceCodes| {
        stream.upload(at.members, bytemuck::cast_slice(&groups.members))?;
        stream.upload(at.starts, bytemuck::cast_slice(&groups.starts))?;
        let members = at.members;
        let cell_starts = at.starts;
        let cells = groups.len() as u32;
        stream
            .launch(&AverageCells { space, points, centres, members, cell_starts, cells, unused: 0 }.launch())
    };
    let homes_of = |points: DeviceCodes, count: usize, stage: Stage<'_>| -> Result<Vec<u32>> {
        let mut homes = vec![0u32; count];
        for (first, homes) in (0..).step_by(STRETCH).zip(homes.chunks_mut(STRETCH)) {
            stream.fill(at.nearest, 0xff, homes.len() * size_of::<u64>())?;
            let job = NearestCentres::new(points, first..first + homes.len(), at.centres, cells);
            stream
                .launch(&NearestCentres { nearest: at.nearest, ..job }.launch(cells.div_ceil(LONGEST_RUN)))?;
            // The low word of each key holds the cell, above a flag.
            stream.download_rows(
                at.nearest,
                size_of::<u64>(),
                bytemuck::cast_slice_mut(homes),
                size_of::<u32>(),
            )?;
            stage.report_count(first + homes.len(), count)?;
        }
        homes.iter_mut().for_each(|home| *home = (*home >> 1).min(cells as u32 - 1));
        Ok(homes)
    };

    // The average of one point is a copy of it.
    let sampled = count.min(cells * SAMPLE_A_CELL);
    let order = Shuffle::new(count, seed);
    average(points, &Cells::singletons((0..sampled).map(|i| order.row(i, count)).collect()), at.sample)?;
    average(at.sample, &Cells::singletons((0..cells as u32).collect()), at.centres)?;
    for _ in 0..ROUNDS {
        average(
            at.sample,
            &Cells::from_homes(&homes_of(at.sample, sampled, stage.part(0.0, 0.0))?, cells),
            at.centres,
        )?;
    }

    let mut places = vec![0; cells];
    let groups =
        k_means(stream, space, at.centres, cells, cells / CELLS_A_GROUP, seed, stage.part(0.0, 0.0))?;
    groups.members.iter().zip(0..).for_each(|(&cell, place)| places[cell as usize] = place);
    let mut homes = homes_of(points, count, stage)?;
    homes.iter_mut().for_each(|home| *home = places[*home as usize]);
    Ok(Cells::from_homes(&homes, cells))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_keep_their_order_within_a_cell() {
        let cells = Cells::from_homes(&[2, 0, 2, 0, 3], 4);
        assert_eq!(cells, Cells { members: vec![1, 3, 0, 2, 4], starts: vec![0, 2, 2, 4, 5] });
        assert_eq!(cells.bounded().homes(), [0, 0, 1, 1, 2]);
    }

    #[test]
    fn a_crowded_cell_is_cut_evenly() {
        assert_eq!(Cells::from_homes(&[4; 100], 10).bounded().starts, [0, 33, 66, 100]);
    }
}
