//! Makes the next snapshot: the same slots, and more. Rows, ids and codes go into room past the old
//! snapshot's count, which it never reads. Edges change in a copy that no search uses.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::carve::borrow;
use super::copy::CopyColumns;
use super::insert::Inserter;
use super::records::{Codes, Rows};
use super::resident::Resident;
use super::space::EncodeRows;
use crate::cuda::{DeviceBuffer, Work};
use crate::error::Result;
use crate::spares::Spares;
use crate::vectors::Vectors;

/// When the room runs out, it grows by one slot in this many.
const GROWTH: usize = 4;

impl Resident {
    /// Also gives the slots whose edges changed, which the caller must pass to [`retire`](Self::retire).
    pub fn append(
        &self,
        work: &Work,
        spares: &mut Spares<DeviceBuffer>,
        ids: &[u64],
        rows: Vectors<'_>,
    ) -> Result<(Self, Vec<u32>)> {
        let first = self.len();
        let mut next = self.clone();
        let count = first + rows.len();
        if count > self.capacity {
            *spares = Spares::default();
            next.grow(work, count + count / GROWTH)?;
        }
        next.copy_edges(work, spares.take())?;

        let index = next.descriptor;
        let new = index.rows.slice(first, rows.len());
        match &next.host_rows {
            // SAFETY: no published snapshot has these slots, and writes take turns.
            Some(pinned) => unsafe { pinned.write(first, rows) },
            None => work.upload_rows(new.data, new.stride as usize, rows.bytes(), rows.row_bytes())?,
        }
        work.upload(index.ids + (first * size_of::<u64>()) as u64, cast_slice(ids))?;
        if next.scorer().code_bits().is_some() {
            work.launch(&EncodeRows::all(new, index.row_space, index.codes.starting_at(first)).launch())?;
        }
        let changed = Inserter::new(work, &next, rows)?.insert(work, &mut next)?;
        next.enter_long_rows(work, first)?;
        next.enter_islands(work, first, &Vec::from_iter(next.checked_slots(first)))?;
        Ok((next, changed))
    }

    /// Keeps this snapshot's edges for a later write, once `next` is whole.
    pub fn retire(&self, spares: &mut Spares<DeviceBuffer>, next: &Self, changed: &[u32]) {
        if next.capacity == self.capacity {
            spares.retire(&self.edges, changed);
        }
    }

    /// Moves the rows, ids and codes to new room for `capacity` slots.
    fn grow(&mut self, work: &Work, capacity: usize) -> Result<()> {
        let count = self.len();
        let old = self.descriptor;
        self.capacity = capacity;
        self.host_rows = self
            .host_rows
            .as_ref()
            .map(|rows| work.repin_rows(rows, count, capacity).map(Arc::new))
            .transpose()?;
        self.allocate_rows(work)?;
        self.allocate_codes(work)?;
        let new = self.descriptor;
        let on_device = if self.host_rows.is_some() { 0 } else { count };
        let coded = if self.scorer().code_bits().is_some() { count } else { 0 };
        [
            CopyColumns::rows(old.rows.data, new.rows.data, old.rows.stride, on_device),
            CopyColumns::rows(old.codes.data, new.codes.data, old.codes.stride, coded),
            CopyColumns::bytes(old.codes.factors, new.codes.factors, coded * Codes::FACTORS_BYTES),
            CopyColumns::bytes(old.ids, new.ids, count * size_of::<u64>()),
        ]
        .iter()
        .try_for_each(|copy| work.launch(&copy.launch()))
    }

    /// Takes a copy of the edges for its own: a `spare` that is out of date at some slots, or a new one.
    fn copy_edges(&mut self, work: &Work, spare: Option<(DeviceBuffer, Vec<u32>)>) -> Result<()> {
        let Rows { data: from, stride, .. } = self.edge_rows();
        let edges = match spare {
            Some((edges, stale)) => {
                let edges = work.take_over(edges);
                let slots = borrow(work, |carver| carver.array::<u32>(stale.len()))?;
                work.upload(slots, cast_slice(&stale))?;
                let lists = CopyColumns::rows(from, edges.address(), stride, stale.len());
                work.launch(&CopyColumns { sources: slots, targets: slots, ..lists }.launch())?;
                edges
            }
            None => {
                let edges = work.alloc(self.capacity * stride as usize)?;
                work.launch(&CopyColumns::rows(from, edges.address(), stride, self.len()).launch())?;
                edges
            }
        };
        self.descriptor.edges = edges.address();
        self.edges = Arc::new(edges);
        Ok(())
    }
}
