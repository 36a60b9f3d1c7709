//! Breadth-first search from the entries.

use std::collections::VecDeque;

use crate::graph::adjacency::{Adjacency, DEGREE, List, NO_EDGE, filled};

/// The slots of a valid graph to which no path leads, rising.
pub(crate) fn unreached(lists: &[List], entries: &[u32]) -> impl Iterator<Item = u32> + use<> {
    let mut regions = Regions::new(lists.len(), entries, DEGREE);
    regions.flood(lists, entries);
    (0..).zip(regions.of_slot).filter(|&(_, region)| region == NO_EDGE).map(|(slot, _)| slot)
}

/// Adds edges until `entries` lead to every slot, with no search. Returns the entry that gets to each first.
pub(crate) fn connect_by_last_places(lists: &mut Vec<List>, entries: &[u32]) -> Vec<u32> {
    /// A repair may take this place, so no path is counted on it.
    const LAST: usize = DEGREE - 1;
    let mut regions = Regions::new(lists.len(), entries, LAST);
    let mut last_is_taken = vec![false; lists.len()];
    let mut latest = regions.flood(lists, entries);
    for slot in 0..lists.len() as u32 {
        if regions.has(slot) {
            continue;
        }
        let mut neighbours = lists.list(slot).iter().copied();
        let from =
            neighbours.find(|&near| regions.has(near) && !last_is_taken[near as usize]).unwrap_or(latest);
        last_is_taken[from as usize] = lists.list(from).len() >= LAST;
        lists.link(from, slot, LAST);
        regions.of_slot[slot as usize] = regions.of_slot[from as usize];
        latest = regions.flood(lists, &[slot]);
    }
    regions.of_slot
}

struct Regions {
    /// The entry that got to each slot first, or [`NO_EDGE`].
    of_slot: Vec<u32>,
    /// How many places of a list are followed.
    places: usize,
}

impl Regions {
    fn new(slots: usize, entries: &[u32], places: usize) -> Self {
        let mut of_slot = vec![NO_EDGE; slots];
        entries.iter().for_each(|&entry| of_slot[entry as usize] = entry);
        Self { of_slot, places }
    }

    fn has(&self, slot: u32) -> bool {
        self.of_slot[slot as usize] != NO_EDGE
    }

    /// Spreads the regions of `starts` to the slots that have none, and returns the last slot that it came to.
    fn flood(&mut self, lists: &[List], starts: &[u32]) -> u32 {
        let mut pending = VecDeque::from_iter(starts.iter().copied());
        let mut latest = 0;
        while let Some(from) = pending.pop_front() {
            latest = from;
            for &to in filled(&lists[from as usize][..self.places]) {
                if !self.has(to) {
                    self.of_slot[to as usize] = self.of_slot[from as usize];
                    pending.push_back(to);
                }
            }
        }
        latest
    }
}
