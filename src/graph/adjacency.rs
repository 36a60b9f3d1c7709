//! The graph, of fixed degree as in CAGRA (Ootomo et al., ICDE 2024). Its nodes are slots: places in the
//! index's own order of rows.

use rayon::slice::ParallelSliceMut;

use crate::util::slots_in;

/// Edges a slot has room for: one for each lane of a warp.
pub(crate) const DEGREE: usize = 32;

/// Fills the end of a list with fewer than [`DEGREE`] edges.
pub(crate) const NO_EDGE: u32 = u32::MAX;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Graph {
    /// [`DEGREE`] for each slot: distinct other slots, then [`NO_EDGE`].
    pub edges: Vec<u32>,
    /// Slots spread over the data, in rising order; a walk starts at those nearest its query.
    /// Empty only when the index is.
    pub entries: Vec<u32>,
}

/// One slot's edges.
pub(crate) type List = [u32; DEGREE];

/// The first `WIDTH` of `slots`, as one row's edges.
pub(crate) fn padded<const WIDTH: usize>(slots: impl IntoIterator<Item = u32>) -> [u32; WIDTH] {
    let mut list = [NO_EDGE; WIDTH];
    list.iter_mut().zip(slots).for_each(|(to, slot)| *to = slot);
    list
}

/// One row's edges, without the padding.
pub(crate) fn filled(list: &[u32]) -> &[u32] {
    &list[..list.partition_point(|&slot| slot != NO_EDGE)]
}

/// A bit for each place of `list` whose edge is `chosen`.
pub(crate) fn mask(list: &[u32], chosen: impl Fn(u32) -> bool) -> u32 {
    filled(list).iter().enumerate().fold(0, |mask, (place, &to)| mask | u32::from(chosen(to)) << place)
}

/// Lists that can be changed, wherever a back end keeps them.
pub(crate) trait Adjacency {
    /// The edges of `slot`, without the padding.
    fn list(&self, slot: u32) -> &[u32];

    fn list_mut(&mut self, slot: u32) -> &mut List;

    /// Gives `from` an edge to `to`: in a free place, or else at `place`. Returns the edge that it lost.
    fn link(&mut self, from: u32, to: u32, place: usize) -> Option<u32> {
        let list = self.list(from);
        if from == to || list.contains(&to) {
            return None;
        }
        let place = if list.len() < DEGREE { list.len() } else { place };
        Some(std::mem::replace(&mut self.list_mut(from)[place], to)).filter(|&lost| lost != NO_EDGE)
    }
}

impl Adjacency for Vec<List> {
    fn list(&self, slot: u32) -> &[u32] {
        filled(&self[slot as usize])
    }

    fn list_mut(&mut self, slot: u32) -> &mut List {
        &mut self[slot as usize]
    }
}

/// Some slots' edges, taken out to be read or changed.
pub(crate) struct EdgeLists {
    /// Rising.
    pub slots: Vec<u32>,
    pub edges: Vec<List>,
}

impl EdgeLists {
    fn place_of(&self, slot: u32) -> usize {
        self.slots.binary_search(&slot).expect("its list was taken out")
    }
}

impl Adjacency for EdgeLists {
    fn list(&self, slot: u32) -> &[u32] {
        filled(&self.edges[self.place_of(slot)])
    }

    fn list_mut(&mut self, slot: u32) -> &mut List {
        let place = self.place_of(slot);
        &mut self.edges[place]
    }
}

/// `slots`, rising and each once.
pub(crate) fn distinct(mut slots: Vec<u32>) -> Vec<u32> {
    let words = slots.iter().max().map_or(0, |&last| last as usize / 64 + 1);
    if slots.len() <= words {
        slots.par_sort_unstable();
        slots.dedup();
        return slots;
    }
    // So many are sorted sooner by a bitmap.
    let mut bitmap = vec![0u64; words];
    slots.drain(..).for_each(|slot| bitmap[slot as usize / 64] |= 1 << (slot % 64));
    bitmap.into_iter().enumerate().for_each(|(at, word)| slots.extend(slots_in(at, word)));
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_come_out_rising_and_once_whether_they_are_dense_or_not() {
        assert_eq!(distinct(vec![129, 0, 63, 64, 129, 0]), [0, 63, 64, 129]);
        assert_eq!(distinct(vec![9000, 3, 9000]), [3, 9000]);
        assert!(distinct(Vec::new()).is_empty());
    }
}
