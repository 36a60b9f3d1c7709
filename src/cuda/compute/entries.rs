//! Gives entries to what a walk from the evenly spread ones misses: clusters that lie apart, and long rows.

use std::collections::HashMap;

use super::lists::Lists;
use super::probe::Scope;
use super::records::Shuffle;
use super::resident::Resident;
use crate::cuda::Work;
use crate::error::Result;
use crate::graph::{MAX_ENTRIES, NO_EDGE};
use crate::metric::Metric;
use crate::plan::{Plan, Request};

/// Shorter than a default search, so that what this walk finds, a search finds too.
const SHORT_WALK: Request = Request { k: 4, effort: 0.6, plan: Some(Plan::Graph) };
const NEAREST: Request = Request { k: 1, effort: 1.0, plan: Some(Plan::Exact) };

/// This many lost rows with neighbours in common are an island.
const ISLAND: usize = 3;

/// Clusters lie far apart if walks end this many times the usual distance between neighbours from their rows,
const FAR: f32 = 16.0;
/// or if the entries are this many times as far.
const VERY_FAR: f32 = 512.0;

/// Far rows that are grouped into clusters at one time, each by its nearest few among them.
const FAR_SAMPLE: usize = 8192;
const PEERS: Request = Request { k: 8, ..NEAREST };

/// Every search measures every entry, so long rows get only this many: in one build or write, and in all.
const LONG_ENTRIES_AT_ONCE: usize = 128;
const MOST_LONG_ENTRIES: usize = 2048;

/// A row that a walk missed, and the slots where that walk ended.
pub(super) struct Lost {
    pub slot: u32,
    pub ends: Vec<u32>,
    distance: f32,
}

impl Resident {
    /// Under the inner product, a row far longer than the rest answers queries from all sides, but gets
    /// edges only from its own. So the longest rows in the slots from `first` on become entries.
    pub(super) fn enter_long_rows(&mut self, work: &Work, first: usize) -> Result<()> {
        if self.metric != Metric::InnerProduct {
            return Ok(());
        }
        let slots = Vec::from_iter(first as u32..self.len() as u32);
        let bar = -self.frame.long.powi(2) as f32;
        let own = self.probe(work, &slots, &NEAREST, Scope::Itself)?.distances;
        let mut long: Vec<(f32, u32)> = own.into_iter().zip(slots).filter(|&(own, _)| own < bar).collect();
        long.sort_by(|a, b| a.0.total_cmp(&b.0));
        long.truncate(MOST_LONG_ENTRIES.saturating_sub(self.entries.len()).min(LONG_ENTRIES_AT_ONCE));
        self.add_entries(work, long.into_iter().map(|(_, slot)| slot).collect())
    }

    /// Searches for `suspects`, a sample of the slots from `first` on, and gives an entry to each island among
    /// those that are missed. Returns the rest of them.
    pub(super) fn enter_islands(&mut self, work: &Work, first: usize, suspects: &[u32]) -> Result<Vec<Lost>> {
        let slots_of = |lost: &[Lost]| Vec::from_iter(lost.iter().map(|lost| lost.slot));
        let (mut lost, usual) = self.find_lost(work, suspects)?;
        let few = Vec::from_iter(suspects.iter().copied().step_by(suspects.len() / 1024 + 1));
        let to_entry = self.probe(work, &few, &NEAREST, Scope::Entries)?.distances;
        let signs =
            [(FAR * usual, lost.iter().map(|lost| lost.distance).collect()), (VERY_FAR * usual, to_entry)];
        let shown =
            |(far, distances): &(f32, Vec<f32>)| distances.iter().filter(|&to| to > far).count() >= ISLAND;
        if let Some((far, _)) = signs.into_iter().find(shown).filter(|_| usual > 0.0) {
            self.enter_far_clusters(work, first, far)?;
            lost = self.find_lost(work, &slots_of(&lost))?.0;
        }
        // Islands that have a neighbour in common pass for one, until that one is entered.
        for _ in 0..3 {
            let Lists { slots, edges } = Lists::download(work, self, slots_of(&lost))?;
            let neighbours = |at: usize| edges[at].into_iter().take_while(|&edge| edge != NO_EDGE);
            if !self.enter_groups(work, groups(&slots, neighbours, ISLAND))? {
                break;
            }
            lost = self.find_lost(work, &slots_of(&lost))?.0;
        }
        Ok(lost)
    }

    /// Where clusters lie far apart, the edges between them lead nowhere in particular, and a sample would
    /// pass those that it finds by luck. So every cluster that is `far` from all entries gets one.
    fn enter_far_clusters(&mut self, work: &Work, first: usize, far: f32) -> Result<()> {
        let mut apart = Vec::from_iter(first as u32..self.len() as u32);
        // Each round samples the clusters that the last has left.
        for _ in 0..8 {
            let to_entry = self.probe(work, &apart, &NEAREST, Scope::Entries)?.distances;
            apart =
                apart.into_iter().zip(to_entry).filter(|&(_, to)| to > far).map(|(slot, _)| slot).collect();
            let order = Shuffle::new(apart.len(), 0);
            let sampled = 0..apart.len().min(FAR_SAMPLE).min(self.probe_room());
            let sample = Vec::from_iter(sampled.map(|at| apart[order.row(at, apart.len()) as usize]));
            let peers = self.probe(work, &sample, &PEERS, Scope::Peers)?;
            let near = |at| peers.of(at).filter(|&(_, distance)| distance <= far).map(|(slot, _)| slot);
            if !self.enter_groups(work, groups(&sample, near, 1))? {
                break;
            }
        }
        Ok(())
    }

    /// Says whether there was a group, and room for its entry.
    fn enter_groups(&mut self, work: &Work, mut entries: Vec<u32>) -> Result<bool> {
        entries.truncate(MAX_ENTRIES - self.entries.len());
        let any = !entries.is_empty();
        self.add_entries(work, entries).map(|()| any)
    }

    /// Also gives the median distance from a row that was found to its last hit.
    fn find_lost(&self, work: &Work, slots: &[u32]) -> Result<(Vec<Lost>, f32)> {
        let hits = self.probe(work, slots, &SHORT_WALK, Scope::All)?;
        let (found, missed): (Vec<usize>, Vec<usize>) =
            (0..slots.len()).partition(|&at| hits.of(at).any(|(slot, _)| slot == slots[at]));
        let own =
            self.probe(work, &Vec::from_iter(missed.iter().map(|&at| slots[at])), &NEAREST, Scope::Itself)?;
        // A copy of the row is as good as the row, and so is a larger product.
        let lost = missed.into_iter().zip(own.distances).filter_map(|(at, own)| {
            let distance =
                hits.of(at).next().map(|(_, distance)| distance).filter(|&distance| distance > own)?;
            Some(Lost { slot: slots[at], ends: hits.of(at).map(|(end, _)| end).collect(), distance })
        });
        let mut last: Vec<f32> = found.into_iter().filter_map(|at| Some(hits.of(at).last()?.1)).collect();
        let middle = last.len() / 2;
        let usual =
            if last.is_empty() { 0.0 } else { *last.select_nth_unstable_by(middle, f32::total_cmp).1 };
        Ok((lost.collect(), usual))
    }
}

/// Groups `slots` that are neighbours, or have one in common. Gives a slot of each group of `least` or more,
/// the largest first.
fn groups<I: Iterator<Item = u32>>(slots: &[u32], neighbours: impl Fn(usize) -> I, least: usize) -> Vec<u32> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let mut parents: Vec<usize> = (0..slots.len()).collect();
    let mut first_to_link = HashMap::new();
    for (at, &slot) in slots.iter().enumerate() {
        for neighbour in neighbours(at).chain([slot]) {
            let [a, b] = [*first_to_link.entry(neighbour).or_insert(at), at].map(|at| root(&mut parents, at));
            parents[a.max(b)] = a.min(b);
        }
    }
    let mut sizes = vec![0; parents.len()];
    (0..parents.len()).for_each(|at| sizes[root(&mut parents, at)] += 1);
    let mut islands: Vec<_> = slots.iter().zip(sizes).filter(|&(_, size)| size >= least).collect();
    islands.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
    islands.into_iter().map(|(&slot, _)| slot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_island_gets_one_entry_and_stray_rows_none() {
        let lists: [&[u32]; 6] = [&[20], &[10], &[11], &[11, 10], &[1], &[]];
        let grouped = |least| groups(&[1, 2, 3, 4, 5, 6], |at| lists[at].iter().copied(), least);
        assert_eq!([ISLAND, 1].map(grouped), [vec![2], vec![2, 1, 6]]);
    }
}
