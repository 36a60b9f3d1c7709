//! Mends what pruning leaves behind: rows that a walk does not find, and rows that no path leads to.

use std::collections::HashMap;

use rayon::prelude::*;

use super::carve::allocate;
use super::entries::Lost;
use super::lists::Lists;
use super::records::{Descriptor, records};
use super::resident::Resident;
use crate::cuda::Work;
use crate::cuda::kernels::{Kernel, Launch};
use crate::error::Result;
use crate::graph::{DEGREE, NO_EDGE};

/// One slot in this many is searched for. A cluster too large for any edge to leave it has several.
const CHECKED: usize = 16;

/// So is a slot that fewer edges than this lead to, as few do to an outlier.
const WELL_LINKED: u32 = 2;

/// Pruning links fewer copies than this to each other.
const MANY_COPIES: usize = 8;

/// The places at the end of a list that lost rows may take.
const PLACES_FOR_LOST: usize = 4;

/// Levels of the breadth-first search between two looks at it, and in all. Deeper slots count as unreached.
const LEVELS_A_LOOK: u32 = 8;
const MOST_LEVELS: u32 = 512;

records! {
    struct Spread { index: u64, levels: u64, visits: u64, deepest: u64, level: u32, entry_visits: u32 }
}

impl Resident {
    /// Joins the copies of each row in a ring. Where there are many, they all take the same few as candidates.
    pub(super) fn link_copies(&self, work: &Work, first_copies: &[u32]) -> Result<()> {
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
        let mut lists = Lists::download(work, self, rings.concat())?;
        for pair in rings.iter().flat_map(|ring| ring.windows(2)) {
            lists.link(pair[0], pair[1], DEGREE - 1);
        }
        lists.upload(work, self)
    }

    /// The last step of a build. Afterwards every slot can be reached from the entries.
    pub(super) fn mend(&mut self, work: &Work) -> Result<()> {
        self.enter_long_rows(work, 0)?;
        let visits = self.count_visits(work)?;
        let weak: Vec<u32> = slots_where(&visits, |visits| visits < WELL_LINKED);
        let weak = weak.iter().copied().step_by(weak.len().div_ceil(self.len().div_ceil(CHECKED)).max(1));
        let mut suspects: Vec<u32> = self.checked_slots(0).chain(weak).collect();
        suspects.par_sort_unstable();
        suspects.dedup();
        let lost = self.enter_islands(work, 0, &suspects)?;

        let mut lists =
            Lists::download(work, self, lost.iter().flat_map(|lost| &lost.ends).copied().collect())?;
        let mut taken = HashMap::<u32, usize>::new();
        for Lost { slot, ends, .. } in lost {
            if let Some(end) = ends.into_iter().find(|end| taken.get(end) != Some(&PLACES_FOR_LOST)) {
                let taken = taken.entry(end).and_modify(|taken| *taken += 1).or_insert(1);
                lists.link(end, slot, DEGREE - *taken);
            }
        }
        lists.upload(work, self)?;

        let unreached = slots_where(&self.count_visits(work)?, |visits| visits == 0);
        let detours = detours(&unreached, self.len() as u32);
        let mut lists = Lists::download(work, self, detours.iter().flatten().copied().collect())?;
        detours.iter().for_each(|detour| splice(&mut lists, detour));
        lists.upload(work, self)
    }

    /// A sample of the slots from `first` on. Even steps would miss some sources of rows that come in turn.
    pub(super) fn checked_slots(&self, first: usize) -> impl Iterator<Item = u32> + use<> {
        (first as u32..self.len() as u32)
            .filter(|slot| slot.wrapping_mul(0x9e37_79b9) <= u32::MAX / CHECKED as u32)
    }

    /// How many edges lead to each slot from those that the entries reach.
    fn count_visits(&self, work: &Work) -> Result<Vec<u32>> {
        let count = self.descriptor.rows.count as usize;
        let (memory, mut job) = allocate(work, |carver| {
            let [levels, visits, deepest] = [count, count, 1].map(|len| carver.array::<u32>(len));
            Spread {
                index: carver.array::<Descriptor>(1),
                levels,
                visits,
                deepest,
                level: 0,
                entry_visits: WELL_LINKED,
            }
        })?;
        work.fill(memory.address(), 0, memory.len())?;
        work.upload(job.index, bytemuck::bytes_of(&self.descriptor))?;
        let mut deepest = 0u32;
        while deepest == job.level && job.level < MOST_LEVELS {
            for _ in 0..LEVELS_A_LOOK {
                work.launch(&Launch::threads(Kernel::Spread, count, &job))?;
                job.level += 1;
            }
            work.download(job.deepest, bytemuck::bytes_of_mut(&mut deepest))?;
        }
        let mut visits = vec![0; count];
        work.download(job.visits, bytemuck::cast_slice_mut(&mut visits))?;
        Ok(visits)
    }
}

fn slots_where(visits: &[u32], holds: impl Fn(u32) -> bool) -> Vec<u32> {
    (0..).zip(visits).filter(|&(_, &visits)| holds(visits)).map(|(slot, _)| slot).collect()
}

/// Each run of `unreached` slots, after a reached slot beside it: near slots hold near rows.
fn detours(unreached: &[u32], slots: u32) -> Vec<Vec<u32>> {
    let detour = |run: &[u32]| {
        let from = run[0].checked_sub(1).unwrap_or(run[run.len() - 1] + 1);
        (from < slots).then(|| [&[from], run].concat())
    };
    unreached.chunk_by(|a, b| a + 1 == *b).filter_map(detour).collect()
}

/// Links the slots in a chain. Its end leads to where its start no longer does, so no path is cut.
fn splice(lists: &mut Lists, detour: &[u32]) {
    let lost = lists.link(detour[0], detour[1], DEGREE - 1);
    let rest: Vec<u32> = detour[1..].iter().copied().chain(lost).collect();
    for pair in rest.windows(2) {
        lists.link(pair[0], pair[1], DEGREE - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded(list: Vec<u32>) -> [u32; DEGREE] {
        std::array::from_fn(|at| list.get(at).copied().unwrap_or(NO_EDGE))
    }

    fn reached(lists: &Lists, entry: u32) -> Vec<u32> {
        let mut visits = vec![0; lists.slots.len()];
        let mut pending = vec![entry];
        while let Some(slot) = pending.pop() {
            if std::mem::replace(&mut visits[slot as usize], 1) == 0 {
                pending.extend(lists.edges[slot as usize].iter().filter(|&&edge| edge != NO_EDGE));
            }
        }
        visits
    }

    /// Every list is full, and the last edge of each is the only one to its slot.
    #[test]
    fn splicing_reaches_every_slot_and_cuts_no_path() {
        let slots = 200;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20 {
            let hubs = 100..100 + DEGREE as u32;
            let mut path: Vec<u32> =
                (0..slots).filter(|slot| !hubs.contains(slot) && random.bool()).collect();
            path.insert(0, 100);
            let next = |slot| path.windows(2).find(|pair| pair[0] == slot).map(|pair| pair[1]);
            let list =
                |slot| hubs.clone().filter(|&hub| hub != slot).take(DEGREE - 1).chain(next(slot)).collect();
            let mut lists = Lists {
                slots: (0..slots).collect(),
                edges: (0..slots).map(|slot| padded(list(slot))).collect(),
            };
            let unreached = slots_where(&reached(&lists, 100), |visits| visits == 0);
            assert!(unreached.len() > 50);
            detours(&unreached, slots).iter().for_each(|detour| splice(&mut lists, detour));
            assert_eq!(reached(&lists, 100), [1; 200]);
        }
    }
}
