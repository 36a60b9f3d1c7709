//! Makes room for new rows in the arrays that snapshots share, and puts them there.

use bytemuck::cast_slice;

use super::arena::borrow_arena;
use super::device_index::DeviceIndex;
use super::row_store::{Incoming, RowStore};
use super::slot_array::is_one_run;
use crate::cuda::kernels::DeviceRows;
use crate::cuda::runtime::BuildStream;
use crate::types::Result;

/// The most device memory that rows pass through on the way to their slots.
const TRANSIT_BYTES: usize = 32 << 20;

impl DeviceIndex {
    /// Moves to memory that no earlier snapshot shares.
    pub fn detach(&mut self, stream: &BuildStream) -> Result<()> {
        let len = self.len();
        match &mut self.rows {
            RowStore::Device(array) => array.detach(stream)?,
            RowStore::Pinned(pinned) => *pinned = pinned.copy(stream.shared(), len, len)?.into(),
            RowStore::Unmapped(_) => {}
        }
        let arrays = self.derived.arrays_mut().chain(self.device_catalog.arrays_mut());
        arrays.chain([self.edges.home_mut()]).try_for_each(|array| array.detach(stream))?;
        self.describe();
        self.catalog.detach()
    }

    /// Puts `rows` in `slots`, which rise, and which the catalog has filled. The count of slots stays.
    ///
    /// # Safety
    /// As [`Catalog::fill`](crate::graph::Catalog::fill).
    pub unsafe fn store_rows(
        &mut self,
        stream: &BuildStream,
        slots: &[u32],
        rows: Incoming<'_>,
    ) -> Result<()> {
        let (count, len, row_type) = (self.len(), self.catalog.len(), self.row_type);
        self.derived
            .arrays_mut()
            .chain([self.edges.home_mut()])
            .try_for_each(|array| array.grow(stream, len))?;
        self.device_catalog.update(stream, &self.catalog, slots)?;
        let shape = self.descriptor.rows;
        match &mut self.rows {
            RowStore::Device(array) if is_one_run(slots) => {
                array.grow(stream, len)?;
                rows.copy_to(stream, DeviceRows { data: array.address_of(slots[0] as usize), ..shape })?;
            }
            RowStore::Device(array) => {
                array.grow(stream, len)?;
                let step = (TRANSIT_BYTES / shape.stride as usize).min(slots.len());
                for (first, slots) in (0..).step_by(step).zip(slots.chunks(step)) {
                    let (targets, data) = borrow_arena(stream, |arena| {
                        (arena.array::<u32>(step), arena.array::<u8>(step * shape.stride as usize))
                    })?;
                    stream.upload(targets, cast_slice(slots))?;
                    rows.slice(first, slots.len()).copy_to(stream, DeviceRows { data, ..shape })?;
                    array.scatter(stream, targets, slots.len(), data)?;
                }
            }
            RowStore::Pinned(pinned) => {
                if !pinned.grow(len)? {
                    *pinned = pinned.copy(stream.shared(), count, len)?.into();
                }
                rows.on_host(stream, row_type, |rows| {
                    let mut done = 0;
                    for run in slots.chunk_by(|a, b| a + 1 == *b) {
                        // SAFETY: the caller's promise is the same.
                        unsafe { pinned.write(run[0] as usize, rows.slice(done..done + run.len())) };
                        done += run.len();
                    }
                    Ok(())
                })?;
            }
            RowStore::Unmapped(stored) => {
                let mut own = stored.share();
                // SAFETY: the caller's promise is the same.
                rows.on_host(stream, row_type, |rows| unsafe { own.write(slots, rows) })?;
                *stored = own.into();
            }
        }
        self.describe();
        Ok(())
    }
}
