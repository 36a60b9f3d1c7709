//! A graph that is being changed.

use std::sync::Arc;

use crate::cpu::stored::List;
use crate::graph::{DEGREE, MAX_ENTRIES, NO_EDGE};

/// Leaves a place in each list for repairs.
pub const KEPT: usize = DEGREE - 1;

pub struct Draft {
    edges: Vec<List>,
    entries: Arc<Vec<u32>>,
    /// The slots whose lists were written, perhaps repeated.
    changed: Vec<u32>,
}

impl Draft {
    pub fn new(edges: Vec<List>, entries: Arc<Vec<u32>>) -> Self {
        Self { edges, entries, changed: Vec::new() }
    }

    /// The edges, the entries, and the slots whose lists were written.
    pub fn finish(self) -> (Vec<List>, Arc<Vec<u32>>, Vec<u32>) {
        (self.edges, self.entries, self.changed)
    }

    pub fn edges(&self) -> &[List] {
        &self.edges
    }

    pub fn entries(&self) -> &[u32] {
        &self.entries
    }

    /// The edges of `slot`, without the padding.
    pub fn list(&self, slot: u32) -> &[u32] {
        filled(&self.edges[slot as usize])
    }

    pub fn list_mut(&mut self, slot: u32) -> &mut List {
        self.changed.push(slot);
        &mut self.edges[slot as usize]
    }

    /// Makes `slot` an entry, and says so, unless it is one or there are too many.
    pub fn add_entry(&mut self, slot: u32) -> bool {
        let place = self.entries.binary_search(&slot).err().filter(|_| self.entries.len() < MAX_ENTRIES);
        place.map(|place| Arc::make_mut(&mut self.entries).insert(place, slot)).is_some()
    }
}

/// The first `WIDTH` of `slots`, as one row's edges.
pub fn padded<const WIDTH: usize>(slots: impl IntoIterator<Item = u32>) -> [u32; WIDTH] {
    let mut list = [NO_EDGE; WIDTH];
    list.iter_mut().zip(slots).for_each(|(to, slot)| *to = slot);
    list
}

/// One row's edges, without the padding.
pub fn filled(list: &[u32]) -> &[u32] {
    &list[..list.partition_point(|&slot| slot != NO_EDGE)]
}
