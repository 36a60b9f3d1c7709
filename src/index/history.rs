//! What the writes since a build or a load have changed. With it, a filter or a file catches up at the cost of those.

use std::sync::{Arc, Weak};

use crate::graph::{Catalog, Changes};
use crate::util::SlotSet;

/// How many of the slots that were filled last are remembered.
const LATEST: usize = 2048;

#[derive(Clone, Default)]
pub(crate) struct History {
    /// One for each build or load. Slots and versions mean something only within it.
    lineage: Arc<()>,
    /// The number of writes.
    pub version: u64,
    /// The number of rows that they put in slots,
    filled: u64,
    /// and the last of those slots, oldest first.
    latest: Arc<[u32]>,
    /// The slots that got a row.
    pub written: Changes,
    /// Those, and the slots that were removed or vacated, or whose lists changed.
    pub touched: Changes,
}

/// Names a snapshot without keeping it.
#[derive(Clone)]
pub(crate) struct Moment {
    lineage: Weak<()>,
    pub version: u64,
    filled: u64,
}

impl Moment {
    /// Whether no snapshot of its lineage is left.
    pub fn is_forgotten(&self) -> bool {
        self.lineage.strong_count() == 0
    }
}

impl History {
    pub fn now(&self) -> Moment {
        Moment { lineage: Arc::downgrade(&self.lineage), version: self.version, filled: self.filled }
    }

    /// Whether `moment` is of this lineage, though it may be a later one.
    pub fn has(&self, moment: &Moment) -> bool {
        moment.lineage.as_ptr() == Arc::as_ptr(&self.lineage)
    }

    /// The slots that were filled after an earlier `moment` of this lineage, unless they are too many.
    pub fn filled_since(&self, moment: &Moment) -> Option<&[u32]> {
        let count = usize::try_from(self.filled - moment.filled).ok()?;
        Some(&self.latest[self.latest.len().checked_sub(count)?..])
    }

    /// The live rows that came last, each once, oldest first.
    pub fn latest_live(&self, catalog: &Catalog) -> Vec<u32> {
        let mut seen = SlotSet::default();
        let mut live = Vec::from_iter(
            self.latest.iter().rev().copied().filter(|&slot| catalog.is_live(slot) && seen.insert(slot)),
        );
        live.reverse();
        live
    }

    /// `slots` rise.
    pub fn note_filled(&mut self, slots: &[u32]) {
        self.filled += slots.len() as u64;
        let new = &slots[slots.len().saturating_sub(LATEST)..];
        let kept = &self.latest[self.latest.len().saturating_sub(LATEST - new.len())..];
        self.latest = kept.iter().chain(new).copied().collect();
        self.written.note(slots, self.version);
        self.touched.note(slots, self.version);
    }
}
