//! Finds the entries near a query without scoring them all: they are grouped under a few heads.

use rayon::prelude::*;

use super::hit::{Hit, Nearest};
use super::space::{Scorer, Space};

/// The groups that a query looks into. With two, one far cluster in a thousand is missed.
const GROUPS_TRIED: usize = 3;

#[derive(Clone)]
pub(crate) struct Router {
    heads: Vec<u32>,
    /// For each head, the other entries that are nearest to it.
    groups: Vec<Vec<u32>>,
}

impl Router {
    /// `entries` is in rising order.
    pub fn new(space: &Space<'_>, entries: &[u32]) -> Self {
        let step = (entries.len() / (GROUPS_TRIED + 1)).isqrt().max(1);
        let heads: Vec<u32> = entries.iter().copied().step_by(step).collect();
        let mut router = Self { groups: vec![Vec::new(); heads.len()], heads };
        let others = entries.iter().copied().filter(|entry| router.heads.binary_search(entry).is_err());
        router.place(space, &others.collect::<Vec<_>>());
        router
    }

    /// Takes more entries. The heads stay as they are until the groups have grown to twice their usual size.
    pub fn add(&mut self, space: &Space<'_>, entries: &[u32]) {
        let count = entries.len() + self.groups.iter().map(Vec::len).sum::<usize>();
        if (GROUPS_TRIED + 1) * count <= 2 * self.heads.len().pow(2) {
            return self.place(space, entries);
        }
        let mut all = [&self.heads, &self.groups.concat(), entries].concat();
        all.sort_unstable();
        *self = Self::new(space, &all);
    }

    /// An entry goes where a query equal to it would look first.
    fn place(&mut self, space: &Space<'_>, entries: &[u32]) {
        let home = |code: &mut Vec<i8>, &entry: &u32| {
            self.group_of(self.nearest_heads(&space.query(space.rows, entry as usize, code), |_| ())[0])
        };
        let homes: Vec<usize> = entries.par_iter().map_init(Vec::new, home).collect();
        homes.into_iter().zip(entries).for_each(|(home, &entry)| self.groups[home].push(entry));
    }

    /// Calls `each` with distinct entries, among them those that are likely to be nearest.
    pub fn route(&self, scorer: &Scorer<'_>, mut each: impl FnMut(Hit)) {
        for head in self.nearest_heads(scorer, &mut each).into_iter().take(self.heads.len()) {
            scorer.score(&self.groups[self.group_of(head)], |slot, score| each(Hit::new(slot, score)));
        }
    }

    /// The `count` nearest entries, at the price of scoring them all.
    pub fn nearest(&self, scorer: &Scorer<'_>, count: usize) -> Vec<Hit> {
        let mut nearest = Nearest::new(count);
        for entries in self.groups.iter().chain([&self.heads]) {
            scorer.score(entries, |slot, score| nearest.offer(Hit::new(slot, score)));
        }
        nearest.into_sorted()
    }

    fn nearest_heads(&self, scorer: &Scorer<'_>, mut each: impl FnMut(Hit)) -> [Hit; GROUPS_TRIED] {
        let mut nearest = [Hit::new(0, f32::INFINITY); GROUPS_TRIED];
        scorer.score(&self.heads, |slot, score| {
            let mut hit = Hit::new(slot, score);
            each(hit);
            for kept in &mut nearest {
                (*kept, hit) = (hit.min(*kept), hit.max(*kept));
            }
        });
        nearest
    }

    fn group_of(&self, head: Hit) -> usize {
        self.heads.partition_point(|&slot| slot < head.slot())
    }
}
