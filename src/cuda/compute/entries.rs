//! Gives entries to what a walk from the evenly spread ones misses: clusters that lie apart, and long rows.

use std::collections::HashMap;

use super::lists::Lists;
use super::probe::Scope;
use super::resident::Resident;
use crate::cuda::Work;
use crate::error::Result;
use crate::graph::{DEGREE, MAX_ENTRIES, NO_EDGE};
use crate::metric::Metric;
use crate::plan::{Plan, Request};

/// Shorter than a default search, so that what this walk finds, a search finds too.
const SHORT_WALK: Request = Request { k: 4, effort: 0.6, plan: Some(Plan::Graph) };
const NEAREST: Request = Request { k: 1, effort: 1.0, plan: Some(Plan::Exact) };

/// This many lost rows with neighbours in common are an island.
const ISLAND: usize = 3;

/// A distance is far if it is this many times the usual one between neighbours.
const FAR: f32 = 16.0;

/// A row's first edges stay within its cluster, however small that is.
const NEAREST_EDGES: usize = 3;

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
        let (slots, bar) = (Vec::from_iter(first as u32..self.len() as u32), -self.frame.long.powi(2) as f32);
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
        if usual > 0.0 && lost.iter().filter(|lost| lost.distance > FAR * usual).count() >= ISLAND {
            self.enter_far_clusters(work, first, FAR * usual)?;
            lost = self.find_lost(work, &slots_of(&lost))?.0;
        }
        // Islands that have a neighbour in common pass for one, until that one is entered.
        for _ in 0..3 {
            if !self.enter_groups(work, slots_of(&lost), DEGREE)? {
                break;
            }
            lost = self.find_lost(work, &slots_of(&lost))?.0;
        }
        Ok(lost)
    }

    /// Where clusters lie far apart, the edges between them lead nowhere in particular, and a sample would
    /// pass those that it finds by luck. So every cluster that is `far` from all entries gets one.
    fn enter_far_clusters(&mut self, work: &Work, first: usize, far: f32) -> Result<()> {
        let slots = Vec::from_iter(first as u32..self.len() as u32);
        let to_entry = self.probe(work, &slots, &NEAREST, Scope::Entries)?.distances;
        let apart = slots.into_iter().zip(to_entry).filter(|&(_, distance)| distance > far);
        self.enter_groups(work, apart.map(|(slot, _)| slot).collect(), NEAREST_EDGES).map(drop)
    }

    /// Groups `slots` by their first `edges`, and enters the largest groups. Says whether there were any.
    fn enter_groups(&mut self, work: &Work, slots: Vec<u32>, edges: usize) -> Result<bool> {
        let mut entries = islands(&Lists::download(work, self, slots)?, edges);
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

/// Groups rows that have one of their first `edges` in common. Gives a row of each island, the largest first.
fn islands(rows: &Lists, edges: usize) -> Vec<u32> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let (mut parents, mut first_to_link): (Vec<usize>, _) = ((0..rows.slots.len()).collect(), HashMap::new());
    for (at, list) in rows.edges.iter().enumerate() {
        for &neighbour in list[..edges].iter().take_while(|&&edge| edge != NO_EDGE).chain([&rows.slots[at]]) {
            let [a, b] = [*first_to_link.entry(neighbour).or_insert(at), at].map(|at| root(&mut parents, at));
            parents[a.max(b)] = a.min(b);
        }
    }
    let mut sizes = vec![0; parents.len()];
    (0..parents.len()).for_each(|at| sizes[root(&mut parents, at)] += 1);
    let mut islands: Vec<_> = rows.slots.iter().zip(sizes).filter(|&(_, size)| size >= ISLAND).collect();
    islands.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
    islands.into_iter().map(|(&slot, _)| slot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_island_gets_one_entry_and_stray_rows_none() {
        let lists = [vec![10], vec![20], vec![11], vec![11, 10], vec![20], vec![]];
        let rows = Lists::of((1..).zip(lists));
        assert_eq!([1, DEGREE].map(|edges| islands(&rows, edges)), [vec![], vec![1]]);
    }
}
