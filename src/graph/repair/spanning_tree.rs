//! One path from an entry to each slot. While the edges of those paths stay, every slot is reachable.

use crate::graph::adjacency::{Adjacency, DEGREE, NO_EDGE};

pub(crate) struct SpanningTree {
    /// [`NO_EDGE`] for a slot that has no path yet. An entry may be its own parent.
    parents: Vec<u32>,
    /// A slot that is the parent of no other.
    leaf: u32,
}

impl SpanningTree {
    /// Finds a path from `entries` to each of the first `slots` slots. One that has none gets an edge, if it can
    /// from a slot that `near` names.
    pub fn new<G: Adjacency>(
        graph: &mut G,
        entries: &[u32],
        slots: usize,
        near: impl Fn(&G, u32) -> Vec<u32>,
    ) -> Self {
        let mut tree = Self { parents: vec![NO_EDGE; slots], leaf: 0 };
        entries.iter().for_each(|&entry| tree.parents[entry as usize] = entry);
        entries.iter().for_each(|&entry| tree.spread(graph, entry));
        for slot in 0..slots as u32 {
            if !tree.has(slot) {
                let near = near(graph, slot);
                tree.attach(graph, slot, &near);
                tree.spread(graph, slot);
            }
        }
        tree
    }

    /// Whether a path uses the edge.
    fn needs(&self, from: u32, to: u32) -> bool {
        self.parents[to as usize] == from
    }

    /// Gives `slot` a path, through one of `near` if it can, and by a new edge if it must.
    fn attach(&mut self, graph: &mut impl Adjacency, slot: u32, near: &[u32]) {
        let sources = || near.iter().copied().chain([self.leaf]).filter(|&from| self.has(from));
        let from = sources().find(|&from| graph.list(from).contains(&slot)).unwrap_or_else(|| {
            let place = sources().find_map(|from| Some((from, self.spare_place(graph, from)?)));
            let (from, place) = place.expect("no path needs a leaf's edges");
            graph.list_mut(from)[place] = slot;
            from
        });
        self.parents[slot as usize] = from;
        self.leaf = slot;
    }

    fn has(&self, slot: u32) -> bool {
        self.parents[slot as usize] != NO_EDGE
    }

    /// Goes depth first, so that paths need only one or two of a list's edges, and the rest are free to change.
    fn spread(&mut self, graph: &impl Adjacency, root: u32) {
        let mut at = root;
        self.leaf = root;
        loop {
            match graph.list(at).iter().find(|&&to| !self.has(to)) {
                Some(&to) => (self.parents[to as usize], self.leaf, at) = (at, to, to),
                None if at == root => return,
                None => at = self.parents[at as usize],
            }
        }
    }

    /// A place among the edges of `from` that is empty, or else whose edge no path needs.
    fn spare_place(&self, graph: &impl Adjacency, from: u32) -> Option<usize> {
        match graph.list(from) {
            list if list.len() < DEGREE => Some(list.len()),
            list => list.iter().rposition(|&to| !self.needs(from, to)),
        }
    }
}
