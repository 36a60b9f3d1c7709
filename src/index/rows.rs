//! Reads rows and ids back.

use super::handle::Index;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{Result, Rows};
use crate::util::span;

impl Index {
    /// The stored row with each of `ids`, if there is one. Every element type fits an `f32` exactly.
    pub fn get(&self, ids: &[u64]) -> Result<Vec<Option<Vec<f32>>>> {
        let _span = span!("get", rows = ids.len());
        let snapshot = self.pin();
        let slots = in_live_pool(|| snapshot.slots_of(ids))?;
        let rows = self.fetch(&snapshot, &slots.iter().flatten().copied().collect::<Vec<u32>>())?;
        let wide_bytes = rows.view().len() * self.0.row_type.dim * size_of::<f32>();
        check_room(&[wide_bytes, ids.len() * BOOKKEEPING], "the rows")?;
        let mut found = (0..).map(|row| rows.view().wide_row(row).into_owned());
        Ok(slots.iter().map(|slot| slot.and_then(|_| found.next())).collect())
    }

    /// The id of every row, rising.
    pub fn ids(&self) -> Result<Vec<u64>> {
        let mut ids: Vec<u64> =
            in_live_pool(|| self.pin().live_ids())?.into_iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub(crate) fn fetch(&self, snapshot: &Snapshot, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), self.0.row_type)?;
        in_live_pool(|| snapshot.store.fetch(slots, rows.bytes_mut()))?;
        Ok(rows)
    }
}
