//! Gives a row that a walk missed an edge from where that walk ended.

use std::collections::HashMap;

use crate::graph::adjacency::{Adjacency, DEGREE};

pub(crate) struct MissedRowLinker {
    places: usize,
    taken: HashMap<u32, usize>,
}

impl MissedRowLinker {
    /// Missed rows may take the last `places` places of a list. With 0 they take only free ones.
    pub fn new(places: usize) -> Self {
        Self { places, taken: HashMap::new() }
    }

    /// Links the first of `ends` that has a place left to `slot`.
    pub fn link(&mut self, graph: &mut impl Adjacency, slot: u32, ends: impl IntoIterator<Item = u32>) {
        let has_place = |end: &u32| match self.places {
            0 => graph.list(*end).len() < DEGREE,
            places => self.taken.get(end) != Some(&places),
        };
        if let Some(end) = ends.into_iter().find(has_place) {
            let taken = self.taken.entry(end).and_modify(|taken| *taken += 1).or_insert(1);
            graph.link(end, slot, DEGREE.saturating_sub(*taken));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::adjacency::padded;

    #[test]
    fn a_full_list_gives_up_only_its_last_places() {
        for (places, first, second) in [(0, [130, 131], [7, 8, 9].as_slice()), (2, [8, 7], &[9])] {
            let mut graph = vec![padded(100..132), padded([])];
            let mut linker = MissedRowLinker::new(places);
            (7..10).for_each(|slot| linker.link(&mut graph, slot, [0, 1]));
            assert_eq!((&graph.list(0)[DEGREE - 2..], graph.list(1)), (&first[..], second));
        }
    }
}
