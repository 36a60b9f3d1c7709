//! Mends what pruning leaves behind: rows that a walk does not find, and rows that no path leads to.

use std::collections::HashMap;

use rayon::prelude::*;

use super::carve::allocate;
use super::lists::Lists;
use super::probe::Scope;
use super::records::{Descriptor, records};
use super::resident::Resident;
use crate::cuda::Work;
use crate::cuda::kernels::{Kernel, Launch};
use crate::error::Result;
use crate::graph::{DEGREE, MAX_ENTRIES, NO_EDGE};
use crate::metric::Metric;
use crate::plan::{Plan, Request};

/// One slot in this many is searched for. A cluster too large for any edge to leave it has several.
pub(super) const CHECKED: usize = 16;

/// So is a slot that fewer edges than this lead to, as few do to an outlier.
const WELL_LINKED: u32 = 2;

/// Shorter than a default search, so that what this walk finds, a search finds too.
const SHORT_WALK: Request = Request { k: 4, effort: 0.6, plan: Some(Plan::Graph) };

const ITSELF: Request = Request { k: 1, effort: 1.0, plan: Some(Plan::Exact) };

/// This many lost rows with neighbours in common are an island, and get an entry.
const ISLAND: usize = 3;

/// Every search measures every entry, so long rows get only this many: in one build or write, and in all.
const LONG_ENTRIES_AT_ONCE: usize = 128;
const MOST_LONG_ENTRIES: usize = 2048;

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

/// A row that a walk missed, and the slots where that walk ended.
pub(super) struct Lost {
    slot: u32,
    ends: Vec<u32>,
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
        let suspects = (0..self.len() as u32)
            .step_by(CHECKED)
            .chain(weak.filter(|slot| !slot.is_multiple_of(CHECKED as u32)));
        let lost = self.enter_islands(work, suspects.collect())?;

        let mut lists =
            Lists::download(work, self, lost.iter().flat_map(|lost| &lost.ends).copied().collect())?;
        let mut taken = HashMap::<u32, usize>::new();
        for Lost { slot, ends } in lost {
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

    /// Under the inner product, a row far longer than the rest answers queries from all sides, but gets
    /// edges only from its own. So the longest rows in the slots from `first` on become entries.
    pub(super) fn enter_long_rows(&mut self, work: &Work, first: usize) -> Result<()> {
        if self.metric != Metric::InnerProduct {
            return Ok(());
        }
        let (slots, bar) = (Vec::from_iter(first as u32..self.len() as u32), -self.frame.long.powi(2) as f32);
        let own = self.probe(work, &slots, &ITSELF, Scope::Itself)?.distances;
        let mut long: Vec<(f32, u32)> = own.into_iter().zip(slots).filter(|&(own, _)| own < bar).collect();
        long.sort_by(|a, b| a.0.total_cmp(&b.0));
        long.truncate(MOST_LONG_ENTRIES.saturating_sub(self.entries.len()).min(LONG_ENTRIES_AT_ONCE));
        self.add_entries(work, long.into_iter().map(|(_, slot)| slot).collect())
    }

    /// Searches for each of `suspects`, and gives an entry to each island among
    /// those that are missed. Returns the rest of them.
    pub(super) fn enter_islands(&mut self, work: &Work, mut suspects: Vec<u32>) -> Result<Vec<Lost>> {
        // Islands that have a neighbour in common pass for one, until that one is entered.
        for rounds_left in (0..4).rev() {
            let lost = self.find_lost(work, &suspects)?;
            suspects = lost.iter().map(|lost| lost.slot).collect();
            let mut entries = if rounds_left == 0 {
                Vec::new()
            } else {
                islands(&Lists::download(work, self, suspects.clone())?)
            };
            entries.truncate(MAX_ENTRIES - self.entries.len());
            if entries.is_empty() {
                return Ok(lost);
            }
            self.add_entries(work, entries)?;
        }
        unreachable!("the last round adds no entry")
    }

    fn find_lost(&self, work: &Work, slots: &[u32]) -> Result<Vec<Lost>> {
        let hits = self.probe(work, slots, &SHORT_WALK, Scope::All)?;
        let missed: Vec<usize> =
            (0..slots.len()).filter(|&at| hits.of(at).all(|(slot, _)| slot != slots[at])).collect();
        let own =
            self.probe(work, &Vec::from_iter(missed.iter().map(|&at| slots[at])), &ITSELF, Scope::Itself)?;
        // A copy of the row is as good as the row, and so is a larger product.
        let lost = missed
            .into_iter()
            .zip(own.distances)
            .filter(|&(at, own)| hits.of(at).all(|(_, found)| found > own));
        Ok(lost
            .map(|(at, _)| Lost { slot: slots[at], ends: hits.of(at).map(|(end, _)| end).collect() })
            .collect())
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

/// Groups lost rows that have a neighbour in common, and gives one row of each large group.
fn islands(lost: &Lists) -> Vec<u32> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let (mut parents, mut first_to_link): (Vec<usize>, _) = ((0..lost.slots.len()).collect(), HashMap::new());
    for (at, list) in lost.edges.iter().enumerate() {
        for &neighbour in list.iter().take_while(|&&edge| edge != NO_EDGE) {
            let [a, b] = [*first_to_link.entry(neighbour).or_insert(at), at].map(|at| root(&mut parents, at));
            parents[a.max(b)] = a.min(b);
        }
    }
    let mut sizes = vec![0; parents.len()];
    (0..parents.len()).for_each(|at| sizes[root(&mut parents, at)] += 1);
    lost.slots.iter().zip(sizes).filter(|&(_, size)| size >= ISLAND).map(|(&slot, _)| slot).collect()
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

    fn lists(edges: impl IntoIterator<Item = (u32, Vec<u32>)>) -> Lists {
        let padded = |list: Vec<u32>| std::array::from_fn(|at| list.get(at).copied().unwrap_or(NO_EDGE));
        let (slots, edges) = edges.into_iter().map(|(slot, list)| (slot, padded(list))).unzip();
        Lists { slots, edges }
    }

    fn reached(lists: &Lists, entry: u32) -> Vec<u32> {
        let (mut visits, mut pending) = (vec![0; lists.slots.len()], vec![entry]);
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
        let (slots, mut random) = (200, fastrand::Rng::with_seed(3));
        for _ in 0..20 {
            let hubs = 100..100 + DEGREE as u32;
            let mut path: Vec<u32> =
                (0..slots).filter(|slot| !hubs.contains(slot) && random.bool()).collect();
            path.insert(0, 100);
            let next = |slot| path.windows(2).find(|pair| pair[0] == slot).map(|pair| pair[1]);
            let list =
                |slot| hubs.clone().filter(|&hub| hub != slot).take(DEGREE - 1).chain(next(slot)).collect();
            let mut lists = lists((0..slots).map(|slot| (slot, list(slot))));
            let unreached = slots_where(&reached(&lists, 100), |visits| visits == 0);
            assert!(unreached.len() > 50);
            detours(&unreached, slots).iter().for_each(|detour| splice(&mut lists, detour));
            assert_eq!(reached(&lists, 100), [1; 200]);
        }
    }

    #[test]
    fn each_island_gets_one_entry_and_stray_rows_none() {
        let lost =
            [(1, vec![10]), (2, vec![20]), (3, vec![11]), (4, vec![11, 10]), (5, vec![20]), (6, vec![])];
        assert_eq!(islands(&lists(lost)), [1]);
    }
}
