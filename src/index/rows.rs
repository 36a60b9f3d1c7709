//! Reads rows and ids back.

use super::handle::Index;
use super::snapshot::Snapshot;
use crate::types::{Result, Rows};
use crate::util::span;

impl Index {
    /// The stored row with each of `ids`, if there is one. Every element type fits an `f32` exactly.
    pub fn get(&self, ids: &[u64]) -> Result<Vec<Option<Vec<f32>>>> {
        let _span = span!("get", rows = ids.len());
        let snapshot = self.pin();
        let slots = snapshot.slots_of(ids)?;
        let rows = self.fetch(&snapshot, &slots.iter().flatten().copied().collect::<Vec<u32>>())?;
        let mut found = (0..).map(|row| rows.view().wide_row(row).into_owned());
        Ok(slots.iter().map(|slot| slot.and_then(|_| found.next())).collect())
    }

    /// The id of every row, rising.
    pub fn ids(&self) -> Result<Vec<u64>> {
        let mut ids: Vec<u64> = self.pin().live_ids()?.into_iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub(crate) fn fetch(&self, snapshot: &Snapshot, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), self.0.dim, self.0.element);
        snapshot.store.fetch(slots, rows.bytes_mut())?;
        Ok(rows)
    }
}
