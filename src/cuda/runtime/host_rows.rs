//! An index's rows in page-locked host memory, which kernels read over the bus.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::memory::Pinned;
use super::staging::restride;
use super::stream::OwnedStream;
use crate::types::{Result, Vectors};

/// No kernel writes them. Dropping them waits for the stream that they were made for; work on any other
/// stream must have ended by then.
pub(crate) struct HostRows {
    stream: Arc<OwnedStream>,
    memory: Pinned,
    stride: usize,
    capacity: usize,
}

impl HostRows {
    /// Pads each row with zeros to `stride`.
    pub fn new(stream: &Arc<OwnedStream>, rows: Vectors<'_>, stride: usize) -> Result<Self> {
        let pinned = Self::zeroed(stream, rows.len(), stride)?;
        // SAFETY: the memory is new.
        unsafe { pinned.write(0, rows) };
        Ok(pinned)
    }

    pub fn grown(&self, stream: &Arc<OwnedStream>, count: usize, capacity: usize) -> Result<Self> {
        let grown = Self::zeroed(stream, capacity, self.stride)?;
        // SAFETY: one is new, and nothing writes slots that a snapshot has.
        unsafe { restride(&mut *grown.slots(0..count), self.stride, &*self.slots(0..count), self.stride) };
        Ok(grown)
    }

    fn zeroed(stream: &Arc<OwnedStream>, capacity: usize, stride: usize) -> Result<Self> {
        let memory = Pinned::zeroed(stream.get().context, (capacity * stride).max(1))?;
        Ok(Self { stream: stream.clone(), memory, stride, capacity })
    }

    fn slots(&self, slots: Range<usize>) -> *mut [u8] {
        assert!(slots.end <= self.capacity);
        let start =
            std::ptr::with_exposed_provenance_mut(self.address() as usize + slots.start * self.stride);
        std::ptr::slice_from_raw_parts_mut(start, slots.len() * self.stride)
    }

    /// Puts `rows` in the slots from `first` on.
    ///
    /// # Safety
    /// Nothing else, on the host or the GPU, is using those slots.
    pub unsafe fn write(&self, first: usize, rows: Vectors<'_>) {
        // SAFETY: the slots are ours and initialised, and the caller rules out other users.
        restride(
            unsafe { &mut *self.slots(first..first + rows.len()) },
            self.stride,
            rows.bytes(),
            rows.row_bytes(),
        );
    }

    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Waits for the stream, then puts row `order[slot]` of `rows` in each slot.
    pub fn reorder(&mut self, rows: Vectors<'_>, order: &[u32]) -> Result<()> {
        self.stream.get().synchronize()?;
        // SAFETY: the rows are not shared yet, and their one stream is idle.
        let slots = unsafe { self.memory.bytes_mut() }.par_chunks_exact_mut(self.stride);
        slots.zip(order).for_each(|(slot, &row)| {
            slot[..rows.row_bytes()].copy_from_slice(rows.slice(row as usize..row as usize + 1).bytes());
        });
        Ok(())
    }

    /// Fills each row of `to` from the slot that `slot_of` gives, which a snapshot has.
    pub fn read(&self, slot_of: impl Fn(usize) -> usize + Sync, to: &mut [u8], row_bytes: usize) {
        to.par_chunks_exact_mut(row_bytes).enumerate().with_min_len(1024).for_each(|(row, to)| {
            let slot = slot_of(row);
            // SAFETY: nothing writes slots that a snapshot has.
            to.copy_from_slice(&unsafe { &*self.slots(slot..slot + 1) }[..row_bytes]);
        });
    }
}

impl Drop for HostRows {
    fn drop(&mut self) {
        self.stream.drain();
    }
}
