//! A graph that is being changed.

use std::sync::Arc;

use crate::graph::{Adjacency, DEGREE, HostEdges, List, MAX_ENTRIES, filled};
use crate::util::SlotSet;

/// Leaves a place in each list for repairs.
pub(crate) const KEPT: usize = DEGREE - 1;

pub(crate) struct Draft {
    edges: HostEdges,
    entries: Arc<Vec<u32>>,
    /// The slots whose lists were written, perhaps repeated.
    changed: Vec<u32>,
}

impl Draft {
    pub fn new(edges: HostEdges, entries: Arc<Vec<u32>>) -> Self {
        Self { edges, entries, changed: Vec::new() }
    }

    /// The edges, the entries, and the slots whose lists were written.
    pub fn finish(self) -> (HostEdges, Arc<Vec<u32>>, Vec<u32>) {
        (self.edges, self.entries, self.changed)
    }

    pub fn edges(&self) -> &HostEdges {
        &self.edges
    }

    pub fn entries(&self) -> &[u32] {
        &self.entries
    }

    pub fn changed(&self) -> &[u32] {
        &self.changed
    }

    pub fn drop_entries(&mut self, slots: &SlotSet) {
        Arc::make_mut(&mut self.entries).retain(|&entry| !slots.has(entry));
    }

    /// Makes `slot` an entry, and says so, unless it is one or there are too many.
    pub fn add_entry(&mut self, slot: u32) -> bool {
        let place = self.entries.binary_search(&slot).err().filter(|_| self.entries.len() < MAX_ENTRIES);
        place.map(|place| Arc::make_mut(&mut self.entries).insert(place, slot)).is_some()
    }
}

impl Adjacency for Draft {
    fn list(&self, slot: u32) -> &[u32] {
        filled(self.edges.get(slot))
    }

    fn list_mut(&mut self, slot: u32) -> &mut List {
        self.changed.push(slot);
        self.edges.get_mut(slot)
    }
}
