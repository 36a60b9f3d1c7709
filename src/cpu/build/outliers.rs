//! Gives a second walk to the rows whose first ended among rows of another kind.
//!
//! A rare kind has few rows in a young graph, and the common kind draws a walk away from them. Such a row would keep
//! only an edge or two, to strangers, and its true neighbours would never lead to it.

use super::draft::KEPT;
use super::prune::prune;
use crate::cpu::search::{Lists, Router, Space, with_walker};
use crate::search::Walk;

/// A row with this outlier factor may be of a rare kind, to whose other rows few edges lead yet.
pub(crate) const OUTLIER: f64 = 2.0;

/// So it also starts from up to this many rows that may be of its kind.
pub(crate) const MOST_KIN: usize = 2048;

/// At most one row in this many gets a second walk, which bounds what those add to a build.
const RARE: usize = 16;

const RULE: Walk = Walk::whole(128);

pub(crate) struct Outliers {
    pub slots: Vec<u32>,
    kin: Vec<u32>,
}

impl Outliers {
    /// Takes the most outlying of the slots that were `noted` with their factors, in a graph of `rows` rows.
    pub fn new(mut noted: Vec<(f64, u32)>, rows: usize) -> Self {
        noted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let slots = Vec::from_iter(noted.into_iter().map(|(_, slot)| slot).take(rows / RARE));
        let kin = slots.iter().copied().step_by(slots.len().div_ceil(MOST_KIN).max(1)).collect();
        Self { slots, kin }
    }

    /// The rows that `slot` should link to, now that all are in the graph.
    pub fn neighbours(&self, space: &Space<'_>, router: &Router, edges: &impl Lists, slot: u32) -> Vec<u32> {
        let scorer = space.at(slot);
        with_walker(|walker| {
            walker.start(&scorer, router, RULE.beam);
            walker.try_other_entries(&scorer, router, edges);
            walker.include(&scorer, &self.kin);
            walker.walk(&scorer, edges, RULE, 1);
            let others = walker.hits().iter().copied().filter(|hit| hit.slot() != slot);
            prune(space, &Vec::from_iter(others.take(RULE.beam / 2)), KEPT)
        })
    }
}
