//! Groups points into cells by k-means, and orders the cells so that near ones are adjacent.

use std::ops::Range;

use super::carve::{Carver, allocate, measure};
use super::records::{Codes, Shuffle, Space, records};
use super::sweep::{self, FINALISTS, LONGEST_RUN, Operands, TILE};
use crate::cuda::Work;
use crate::cuda::kernels::{Kernel, Launch};
use crate::error::Result;

const SAMPLE_A_CELL: usize = 64;
const ROUNDS: usize = 5;

/// Cells are ordered by grouping their centres in turn, this many to a group.
const CELLS_A_GROUP: usize = 6;

records! {
    pub(super) struct NearestCentres {
        operands: Operands,
        finalists: u64,
        nearest: u64,
        first: u32,
        count: u32,
        centres: u32,
        unused: u32,
    }

    pub(super) struct AverageCells {
        space: Space,
        points: Codes,
        centres: Codes,
        members: u64,
        cell_starts: u64,
        cells: u32,
        unused: u32,
    }
}

impl NearestCentres {
    pub fn new(points: Codes, range: Range<usize>, centres: Codes, cells: usize) -> Self {
        let first = range.start as u32;
        let count = range.len() as u32;
        let operands = Operands { askers: points, members: centres };
        Self { operands, first, count, centres: cells as u32, ..Self::default() }
    }

    pub fn launch(&self, parts: usize) -> Launch {
        let tiles = (self.count as usize).div_ceil(TILE);
        sweep::launch(Kernel::NearestCentres, tiles, &self.operands.askers, self).in_parts(parts)
    }
}

impl AverageCells {
    pub fn launch(&self) -> Launch {
        Launch::warps(Kernel::AverageCells, self.cells as usize, self.space.padded_dim as usize, self)
    }
}

/// Cell `c` holds the points `members[starts[c]..starts[c + 1]]`.
#[derive(Debug, PartialEq)]
pub(super) struct Cells {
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
    pub fn bounded(self) -> Self {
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
pub(super) fn cell_count(rows: usize) -> usize {
    // A cell this small has all of its rows among any asker's finalists.
    if rows <= FINALISTS / 2 { 1 } else { rows.isqrt().max(rows / 1000).min(1 << 19) }
}

struct Arrays {
    sample: Codes,
    centres: Codes,
    nearest: u64,
    members: u64,
    starts: u64,
}

fn arrays(carver: &mut Carver, points: &Codes, count: usize, cells: usize) -> Arrays {
    let sample = count.min(cells * SAMPLE_A_CELL);
    Arrays {
        sample: carver.codes_like(sample, points),
        centres: carver.codes_like(cells, points),
        nearest: carver.array::<u64>(count),
        members: carver.array::<u32>(sample),
        starts: carver.array::<u32>(sample + 1),
    }
}

pub(super) fn working_bytes(points: &Codes, count: usize) -> usize {
    measure(|carver| arrays(carver, points, count, cell_count(count)))
}

/// Splits `count` coded points into `cells` cells, of which some may be empty.
pub(super) fn partition(
    work: &Work,
    space: Space,
    points: Codes,
    count: usize,
    cells: usize,
    seed: u64,
) -> Result<Cells> {
    if cells <= 1 {
        return Ok(Cells { members: (0..count as u32).collect(), starts: vec![0, count as u32] });
    }
    let (_memory, at) = allocate(work, |carver| arrays(carver, &points, count, cells))?;
    let average = |points: Codes, groups: &Cells, centres: Codes| {
        work.upload(at.members, bytemuck::cast_slice(&groups.members))?;
        work.upload(at.starts, bytemuck::cast_slice(&groups.starts))?;
        let members = at.members;
        let cell_starts = at.starts;
        let cells = groups.len() as u32;
        work.launch(&AverageCells { space, points, centres, members, cell_starts, cells, unused: 0 }.launch())
    };
    let homes_of = |points: Codes, count: usize| -> Result<Vec<u32>> {
        work.fill(at.nearest, 0xff, count * size_of::<u64>())?;
        let job = NearestCentres {
            nearest: at.nearest,
            ..NearestCentres::new(points, 0..count, at.centres, cells)
        };
        work.launch(&job.launch(cells.div_ceil(LONGEST_RUN)))?;
        // The low word of each key holds the cell, above a flag.
        let mut homes = vec![0u32; count];
        work.download_rows(
            at.nearest,
            size_of::<u64>(),
            bytemuck::cast_slice_mut(&mut homes),
            size_of::<u32>(),
        )?;
        homes.iter_mut().for_each(|home| *home = (*home >> 1).min(cells as u32 - 1));
        Ok(homes)
    };

    // The average of one point is a copy of it.
    let sampled = count.min(cells * SAMPLE_A_CELL);
    let order = Shuffle::new(count, seed);
    average(points, &Cells::singletons((0..sampled).map(|i| order.row(i, count)).collect()), at.sample)?;
    average(at.sample, &Cells::singletons((0..cells as u32).collect()), at.centres)?;
    for _ in 0..ROUNDS {
        average(at.sample, &Cells::from_homes(&homes_of(at.sample, sampled)?, cells), at.centres)?;
    }

    let mut places = vec![0; cells];
    let groups = partition(work, space, at.centres, cells, cells / CELLS_A_GROUP, seed)?;
    groups.members.iter().zip(0..).for_each(|(&cell, place)| places[cell as usize] = place);
    let mut homes = homes_of(points, count)?;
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
