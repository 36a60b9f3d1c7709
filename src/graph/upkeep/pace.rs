//! How much upkeep a write does. Work is counted in lists read.

use super::cycle::{Cycle, Step};
use super::editor::Editor;
use crate::graph::adjacency::distinct;
use crate::graph::catalog::Catalog;
use crate::graph::entries::{MAX_ENTRIES, spread_count};
use crate::types::Result;
use crate::util::{SlotSet, scramble};

/// A cycle begins once there is a tombstone for this many live rows.
const LIVE_A_TOMBSTONE: usize = 32;

/// With a tombstone for this many, upkeep has fallen behind and catches up at once. It does if an index is loaded
/// anew for every write, since a file does not keep a cycle.
const LIVE_A_LATE_TOMBSTONE: usize = 5;

/// What each row that is added or removed pays for. A cycle then ends about when the next is due.
const WORK_A_ROW: usize = 64;

/// Less work than this waits for a later write.
const LEAST_STEP: usize = 2048;

/// The work of linking a row again.
const RELINKING: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Upkeep {
    /// The tombstones that no cycle has taken yet.
    waiting: SlotSet,
    cycle: Option<Cycle>,
    /// Rows that have lost most of their neighbours.
    stranded: SlotSet,
    credit: usize,
}

/// What a step of upkeep leaves to its write.
#[derive(Default)]
pub(crate) struct Done {
    pub vacated: Vec<u32>,
    /// Live rows that should be linked again, by removing and adding them.
    pub stranded: Vec<u32>,
}

impl Upkeep {
    pub fn new(catalog: &Catalog) -> Self {
        let waiting = catalog.removed.iter().filter(|&slot| !catalog.vacant.has(slot)).collect();
        Self { waiting, ..Self::default() }
    }

    pub fn note_removed(&mut self, slots: &[u32]) {
        self.waiting.extend(slots.iter().copied());
    }

    /// Rows were put in `slots`, which changed the lists of the slots `changed`.
    pub fn note_added(&mut self, slots: &[u32], changed: &[u32]) {
        self.cycle.iter_mut().for_each(|cycle| cycle.note_added(slots, changed));
    }

    /// Follows a write of that many `rows`, which makes `version`.
    pub fn step(&mut self, editor: &mut dyn Editor, rows: usize, version: u64) -> Result<Done> {
        let live = editor.catalog().live();
        let mut done = Done::default();
        if live == 0 {
            return Ok(done);
        }
        top_up_entries(editor, version)?;
        let is_late = self.cycle.is_none() && LIVE_A_LATE_TOMBSTONE * self.waiting.len() > live;
        self.credit = if is_late { usize::MAX } else { self.credit + WORK_A_ROW * rows };
        if self.credit < LEAST_STEP {
            return Ok(done);
        }
        // All is spent at once. Each write gives the mark more to read, so small steps might never get ahead.
        while self.credit > 0 {
            let work = if let Some(cycle) = &mut self.cycle {
                let Step { work, stranded, vacated } = cycle.step(editor, self.credit)?;
                self.stranded.extend(stranded);
                done.vacated.extend(vacated);
                self.cycle.take_if(|cycle| cycle.is_over());
                work
            } else if !self.stranded.is_empty() {
                let stranded = self.stranded.take_from(0, self.credit.div_ceil(RELINKING));
                done.stranded.extend(stranded.iter().filter(|&&slot| editor.catalog().is_live(slot)));
                stranded.len() * RELINKING
            } else if LIVE_A_TOMBSTONE * self.waiting.len() > live
                && done.vacated.is_empty()
                && editor.entries().iter().any(|&entry| editor.catalog().is_live(entry))
            {
                self.cycle = Some(Cycle::new(std::mem::take(&mut self.waiting)));
                0
            } else {
                self.credit
            };
            self.credit = self.credit.saturating_sub(work);
        }
        Ok(Done { stranded: distinct(done.stranded), ..done })
    }
}

/// Rows at random take the place of the entries that are removed, and keep up with growth.
fn top_up_entries(editor: &mut dyn Editor, version: u64) -> Result<()> {
    let (catalog, entries) = (editor.catalog(), editor.entries());
    let wanted = spread_count(catalog.live());
    let had = entries.iter().filter(|&&entry| catalog.is_live(entry)).count();
    if 8 * had > 7 * wanted {
        return Ok(());
    }
    let end = catalog.len() as u32;
    let drawn = (0..(wanted - had).min(MAX_ENTRIES - entries.len()) as u64).filter_map(|turn| {
        let start = (scramble(version << 16 | turn) % u64::from(end)) as u32;
        [start..end, 0..start]
            .into_iter()
            .find_map(|range| SlotSet::outside([&catalog.removed], range).next())
    });
    let new = SlotSet::from_iter(drawn.filter(|slot| entries.binary_search(slot).is_err()));
    editor.add_entries(new.iter().collect())
}
