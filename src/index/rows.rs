//! Reads rows and ids back.

use std::collections::BTreeMap;

use super::handle::Index;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{AttributeValue, Result, Rows};
use crate::util::span;

/// A stored row, with its attributes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// As [`Index::get`] gives it.
    pub vector: Vec<f32>,
    /// By name.
    pub attributes: BTreeMap<String, AttributeValue>,
}

impl Index {
    /// The stored row with each of `ids`, if there is one. Every element type fits an `f32` exactly.
    pub fn get(&self, ids: &[u64]) -> Result<Vec<Option<Vec<f32>>>> {
        let _span = span!("get", rows = ids.len());
        let snapshot = self.pin();
        let slots = in_live_pool(|| snapshot.slots_of(ids))?;
        self.vectors(&snapshot, &slots)
    }

    /// As [`get`](Self::get), with each row's attributes.
    pub fn get_with_attributes(&self, ids: &[u64]) -> Result<Vec<Option<Row>>> {
        let _span = span!("get", rows = ids.len());
        let snapshot = self.pin();
        let slots = in_live_pool(|| snapshot.slots_of(ids))?;
        let columns = snapshot.catalog().columns.read(slots.iter().copied())?.columns;
        let attributes =
            |at: usize| columns.iter().map(|(name, values)| (name.to_string(), values.value(at))).collect();
        let row =
            |(at, vector): (usize, Option<_>)| Some(Row { vector: vector?, attributes: attributes(at) });
        Ok(self.vectors(&snapshot, &slots)?.into_iter().enumerate().map(row).collect())
    }

    /// The id of every row, rising.
    pub fn ids(&self) -> Result<Vec<u64>> {
        let mut ids = Vec::from_iter(self.pin().live_ids()?.map(|(id, _)| id));
        ids.sort_unstable();
        Ok(ids)
    }

    fn vectors(&self, snapshot: &Snapshot, slots: &[Option<u32>]) -> Result<Vec<Option<Vec<f32>>>> {
        let rows = self.fetch(snapshot, &slots.iter().flatten().copied().collect::<Vec<u32>>())?;
        let rows = self.0.row_type.as_given().view(rows.view().bytes());
        let wide_bytes = rows.len() * rows.dim() * size_of::<f32>();
        check_room(&[wide_bytes, slots.len() * BOOKKEEPING], "the rows")?;
        let mut found = (0..).map(|row| rows.wide_row(row).into_owned());
        Ok(slots.iter().map(|slot| slot.and_then(|_| found.next())).collect())
    }

    pub(crate) fn fetch(&self, snapshot: &Snapshot, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), self.0.row_type)?;
        in_live_pool(|| snapshot.store.fetch(slots, rows.bytes_mut()))?;
        Ok(rows)
    }
}
