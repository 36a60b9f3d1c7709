//! What the host knows of each slot, on either back end: its id, its attributes, and whether it counts.
//!
//! A slot is *live*, then a *tombstone* that walks still pass through, then *vacant* once no edge leads to it, and
//! then live again with another row. Nothing reads a vacant slot.

use rayon::prelude::*;

use crate::rows::{Columns, Table};
use crate::types::{Attributes, Result, RowType};
use crate::util::SlotSet;

#[derive(Clone)]
pub(crate) struct Catalog {
    pub ids: Table<u64>,
    pub columns: Columns,
    /// The tombstones and the vacant slots.
    pub removed: SlotSet,
    pub vacant: SlotSet,
    /// How many rows were added since the build.
    pub added: usize,
}

/// The ids and attributes of a build's rows, in the order in which they came.
#[derive(Clone, Copy)]
pub(crate) struct Labels<'a> {
    /// Without them, each row's id is its number.
    pub ids: Option<&'a [u64]>,
    pub columns: &'a Columns,
}

impl Labels<'_> {
    pub fn id_of(self, row: u32) -> u64 {
        self.ids.map_or(row.into(), |ids| ids[row as usize])
    }

    /// Row `order[slot]` goes in `slot`.
    pub fn in_order(self, order: &[u32]) -> Result<Catalog> {
        let mut ids = Table::zeroed(order.len(), 1)?;
        ids.unshared()
            .par_iter_mut()
            .zip(order)
            .with_min_len(1 << 14)
            .for_each(|(id, &row)| *id = self.id_of(row));
        Ok(Catalog::new(ids, self.columns.in_order(order)?))
    }
}

impl Catalog {
    /// With every slot live.
    pub fn new(ids: Table<u64>, columns: Columns) -> Self {
        Self { ids, columns, removed: SlotSet::default(), vacant: SlotSet::default(), added: 0 }
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// The number of rows.
    pub fn live(&self) -> usize {
        self.len() - self.removed.len()
    }

    #[inline(always)]
    pub fn is_live(&self, slot: u32) -> bool {
        !self.removed.has(slot)
    }

    /// Rising.
    pub fn live_slots(&self) -> impl Iterator<Item = u32> {
        SlotSet::outside([&self.removed], 0..self.len() as u32)
    }

    /// Fills `to` with the rows from `first` on, by `read`. Vacant slots get zeros, since a write may be filling them.
    pub fn read_around_vacant(
        &self,
        first: usize,
        to: &mut [u8],
        row_type: RowType,
        mut read: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let width = row_type.bytes();
        self.blank_vacant(first, to, row_type);
        let mut gaps = self.vacant.gaps(first..first + to.len() / width);
        gaps.try_for_each(|gap| read(gap.start, &mut to[(gap.start - first) * width..][..gap.len() * width]))
    }

    /// `rows` are those from `first` on.
    pub fn blank_vacant(&self, first: usize, rows: &mut [u8], row_type: RowType) {
        let width = row_type.bytes();
        let vacant = self.vacant.within(first..first + rows.len() / width);
        vacant.for_each(|slot| rows[(slot - first) * width..][..width].fill(0));
    }

    /// Gives vacant or new `slots` their `ids` and their complete `attributes`. Those that were vacant stay
    /// removed until they are linked.
    ///
    /// # Safety
    /// Writes take turns, and no snapshot that shares these tables reads those slots.
    pub unsafe fn fill(&mut self, slots: &[u32], ids: &[u64], attributes: &Attributes) -> Result<()> {
        self.vacant.remove_all(slots);
        self.added += slots.len();
        // SAFETY: the caller's promise is the same.
        unsafe { self.ids.write(slots, ids).and_then(|()| self.columns.write(slots, attributes)) }
    }

    /// No edge leads to these tombstones any more.
    pub fn vacate(&mut self, slots: &[u32]) -> Result<()> {
        self.vacant.extend(slots.iter().copied());
        self.columns.vacate(slots, &self.vacant)
    }

    /// Moves to memory that no clone shares.
    pub fn detach(&mut self) -> Result<()> {
        self.ids.detach_around(&self.vacant).and_then(|()| self.columns.detach_around(&self.vacant))
    }
}
