//! Groups rows that belong together, so that each group which walks miss can get one entry.

use std::cmp::Reverse;
use std::collections::HashMap;

/// Union-find, with path halving.
pub(crate) struct DisjointSets {
    parents: Vec<u32>,
}

impl DisjointSets {
    pub fn new(len: usize) -> Self {
        Self { parents: (0..len as u32).collect() }
    }

    pub fn root(&mut self, mut at: u32) -> u32 {
        while self.parents[at as usize] != at {
            let grandparent = self.parents[self.parents[at as usize] as usize];
            self.parents[at as usize] = grandparent;
            at = grandparent;
        }
        at
    }

    /// The root of `kept` becomes that of both.
    pub fn join(&mut self, joining: u32, kept: u32) {
        let joining = self.root(joining);
        self.parents[joining as usize] = self.root(kept);
    }

    /// The root of each set of `least` or more, the largest first.
    pub fn largest(&mut self, least: usize) -> Vec<u32> {
        let all = 0..self.parents.len() as u32;
        let mut sizes = vec![0u32; all.len()];
        all.clone().for_each(|at| sizes[self.root(at) as usize] += 1);
        let mut roots: Vec<u32> = all.filter(|&at| sizes[at as usize] as usize >= least).collect();
        roots.sort_by_key(|&root| Reverse(sizes[root as usize]));
        roots
    }
}

/// Groups `slots` that are neighbours, or have one in common. Gives the first slot of each group of `least` or
/// more, the largest first.
pub(crate) fn islands<I: Iterator<Item = u32>>(
    slots: &[u32],
    neighbours: impl Fn(usize) -> I,
    least: usize,
) -> Vec<u32> {
    let mut sets = DisjointSets::new(slots.len());
    let mut first_to_link = HashMap::new();
    for (at, &slot) in (0..).zip(slots) {
        for neighbour in neighbours(at as usize).chain([slot]) {
            let [a, b] = [*first_to_link.entry(neighbour).or_insert(at), at].map(|at| sets.root(at));
            sets.join(a.max(b), a.min(b));
        }
    }
    sets.largest(least).into_iter().map(|at| slots[at as usize]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_island_gets_one_entry_and_stray_rows_none() {
        let lists: [&[u32]; 6] = [&[20], &[10], &[11], &[11, 10], &[1], &[]];
        let grouped = |least| islands(&[1, 2, 3, 4, 5, 6], |at| lists[at].iter().copied(), least);
        assert_eq!([3, 1].map(grouped), [vec![2], vec![2, 1, 6]]);
    }
}
