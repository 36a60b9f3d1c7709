//! Searches for a sample of rows and follows every edge, to find the rows that need a repair.

use rayon::prelude::*;

use super::entries::{Missed, sampled};
use crate::cuda::kernels::{BfsLevel, DEGREE, Descriptor, Kernel, Launch, RowNote};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, allocate_arena};
use crate::graph::{Adjacency, MissedRowLinker, NO_EDGE, detours, distinct, splice};
use crate::types::{Result, Stage};

/// One slot in this many is searched for. A cluster too large for any edge to leave it has several.
pub(crate) const CHECKED: usize = 16;

/// So is a slot that fewer edges than this lead to, as few do to an outlier.
const WELL_LINKED: u32 = 2;

/// Pruning links fewer copies than this to each other.
const MANY_COPIES: usize = 8;

/// The places at the end of a list that missed rows may take.
const PLACES_FOR_MISSED: usize = 4;

/// Levels of the breadth-first search between two looks at it, and in all. Deeper slots count as unreached.
const LEVELS_A_LOOK: u32 = 8;
const MOST_LEVELS: u32 = 512;

impl DeviceIndex {
    /// Joins the copies of each row in a ring. Where there are many, they all take the same few as candidates.
    pub fn link_copies(&self, stream: &BuildStream, first_copies: &[u32]) -> Result<()> {
        let mut copies: Vec<(u32, u32)> =
            first_copies.iter().copied().zip(0..).filter(|&(first, _)| first != NO_EDGE).collect();
        copies.par_sort_unstable();
        let ring = |copies: &[(u32, u32)]| {
            [copies[0].0].into_iter().chain(copies.iter().map(|copy| copy.1)).chain([copies[0].0]).collect()
        };
        let rings: Vec<Vec<u32>> = copies
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|copies| copies.len() >= MANY_COPIES)
            .map(ring)
            .collect();
        let mut lists = self.edges.read(stream, rings.concat())?;
        for pair in rings.iter().flat_map(|ring| ring.windows(2)) {
            lists.link(pair[0], pair[1], DEGREE - 1);
        }
        self.edges.write(stream, &lists.slots, &lists.edges)
    }

    /// The last step of a build. Afterwards every slot can be reached from the entries.
    pub fn repair(&mut self, stream: &BuildStream, notes: &[RowNote], stage: Stage<'_>) -> Result<()> {
        self.enter_long_rows(stream, notes, 0..)?;
        let visits = self.count_visits(stream)?;
        let weak: Vec<u32> = slots_where(&visits, |visits| visits < WELL_LINKED);
        let weak = weak.iter().copied().step_by(weak.len().div_ceil(self.len().div_ceil(CHECKED)).max(1));
        let suspects = distinct(sampled(0..self.len() as u32, CHECKED).chain(weak).collect());
        let missed = self.enter_islands(stream, None, &suspects, stage.part(0.1, 0.9))?;

        let mut lists =
            self.edges.read(stream, missed.iter().flat_map(|missed| &missed.ends).copied().collect())?;
        let mut linker = MissedRowLinker::new(PLACES_FOR_MISSED);
        missed.into_iter().for_each(|Missed { slot, ends, .. }| linker.link(&mut lists, slot, ends));
        self.edges.write(stream, &lists.slots, &lists.edges)?;

        let unreached = slots_where(&self.count_visits(stream)?, |visits| visits == 0);
        let detours = detours(&unreached, self.len() as u32);
        let mut lists = self.edges.read(stream, detours.iter().flatten().copied().collect())?;
        detours.iter().for_each(|detour| splice(&mut lists, detour));
        self.edges.write(stream, &lists.slots, &lists.edges)
    }

    /// How many edges lead to each slot from those that the entries reach.
    fn count_visits(&self, stream: &BuildStream) -> Result<Vec<u32>> {
        let count = self.len();
        stream.drop_scratch();
        let (memory, mut job) = allocate_arena(stream, |arena| {
            let [levels, visits, deepest] = [count, count, 1].map(|len| arena.array::<u32>(len));
            BfsLevel {
                index: arena.array::<Descriptor>(1),
                levels,
                visits,
                deepest,
                level: 0,
                entry_visits: WELL_LINKED,
            }
        })?;
        stream.fill(memory.address(), 0, memory.len())?;
        stream.upload(job.index, bytemuck::bytes_of(&self.descriptor))?;
        let mut deepest = 0u32;
        while deepest == job.level && job.level < MOST_LEVELS {
            for _ in 0..LEVELS_A_LOOK {
                stream.launch(&Launch::threads(Kernel::BfsLevel, count, &job))?;
                job.level += 1;
            }
            stream.download(job.deepest, bytemuck::bytes_of_mut(&mut deepest))?;
        }
        let mut visits = vec![0; count];
        stream.download(job.visits, bytemuck::cast_slice_mut(&mut visits))?;
        Ok(visits)
    }
}

fn slots_where(visits: &[u32], holds: impl Fn(u32) -> bool) -> Vec<u32> {
    (0..).zip(visits).filter(|&(_, &visits)| holds(visits)).map(|(slot, _)| slot).collect()
}
