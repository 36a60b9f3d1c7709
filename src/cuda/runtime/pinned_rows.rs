//! An index's rows in page-locked host memory, which kernels read over the bus.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE};
use memmap2::MmapRaw;
use rayon::prelude::*;

use super::context::call;
use super::staging::{pad_in_place, restride};
use super::stream::OwnedStream;
use crate::types::{ElementType, Result, RowType, Rows, Vectors};

/// No kernel writes them. Dropping them waits for the stream that they were made for; work on any other
/// stream must have ended by then.
pub(crate) struct PinnedRows {
    stream: Arc<OwnedStream>,
    /// They are kept for good if the GPU cannot be shown to have let go of them.
    pages: ManuallyDrop<MmapRaw>,
    /// As the GPU sees them.
    address: u64,
    stride: usize,
    capacity: usize,
}

impl PinnedRows {
    /// Locks `rows` where they are, each padded with zeros to `stride`, with room for `capacity`.
    pub fn new(stream: &Arc<OwnedStream>, rows: Rows, stride: usize, capacity: usize) -> Result<Self> {
        let context = stream.get().context;
        let count = rows.view().len();
        let row_bytes = rows.view().row_bytes();
        let bytes = (capacity * stride).max(1);
        let mut pages = rows.into_pages(bytes)?;
        pad_in_place(&mut pages[..count * stride], row_bytes, stride);
        let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the pages are ours, and stay mapped until they are unregistered.
        unsafe { call!(context, cuMemHostRegister(pages.as_mut_ptr(), bytes, flags)) }.map_err(|error| {
            error.noting(format_args!("{bytes} bytes of page-locked host memory were wanted"))
        })?;
        let pages = ManuallyDrop::new(pages.into());
        let mut pinned = Self { stream: stream.clone(), pages, address: 0, stride, capacity };
        // SAFETY: the pages are registered, and the call only writes the address.
        unsafe {
            call!(context, cuMemHostGetDevicePointer(&mut pinned.address, pinned.pages.as_mut_ptr(), 0))
        }?;
        Ok(pinned)
    }

    /// A copy of the first `count`, with room for `capacity`.
    pub fn grown(&self, stream: &Arc<OwnedStream>, count: usize, capacity: usize) -> Result<Self> {
        let padded = RowType { dim: self.stride, element: ElementType::U8 };
        let mut rows = Rows::none(padded);
        rows.reserve(capacity)?;
        rows.extend(padded.view(self.padded(0..count)))?;
        Self::new(stream, rows, self.stride, capacity)
    }

    fn slots(&self, slots: Range<usize>) -> *mut [u8] {
        assert!(slots.end <= self.capacity);
        let start = self.pages.as_mut_ptr().wrapping_add(slots.start * self.stride);
        std::ptr::slice_from_raw_parts_mut(start, slots.len() * self.stride)
    }

    /// The rows in `slots`, which a snapshot has, with their padding.
    pub fn padded(&self, slots: Range<usize>) -> &[u8] {
        // SAFETY: nothing writes slots that a snapshot has.
        unsafe { &*self.slots(slots) }
    }

    /// Puts `rows` in the slots from `first` on.
    ///
    /// # Safety
    /// Nothing else, on the host or the GPU, is using those slots.
    pub unsafe fn write(&self, first: usize, rows: Vectors<'_>) {
        // SAFETY: the slots are ours and initialised, and the caller rules out other users.
        let slots = unsafe { &mut *self.slots(first..first + rows.len()) };
        restride(slots, self.stride, rows.bytes(), rows.row_bytes());
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Fills each row of `to` from the slot that `slot_of` gives, which a snapshot has.
    pub fn read(&self, slot_of: impl Fn(usize) -> usize + Sync, to: &mut [u8], row_bytes: usize) {
        to.par_chunks_exact_mut(row_bytes).enumerate().with_min_len(256).for_each(|(row, to)| {
            let slot = slot_of(row);
            to.copy_from_slice(&self.padded(slot..slot + 1)[..row_bytes]);
        });
    }
}

impl Drop for PinnedRows {
    fn drop(&mut self) {
        self.stream.drain();
        let context = self.stream.get().context;
        context.release(|| {
            // SAFETY: the pages were registered, and their last use has ended. Nothing uses them after this.
            unsafe {
                call!(context, cuMemHostUnregister(self.pages.as_mut_ptr()))?;
                ManuallyDrop::drop(&mut self.pages);
            }
            Ok(())
        });
    }
}
