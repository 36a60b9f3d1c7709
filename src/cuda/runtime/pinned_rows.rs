//! An index's rows in page-locked host memory, which kernels read over the bus.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE};
use memmap2::MmapRaw;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::context::call;
use super::staging::{pad_in_place, restride};
use super::stream::OwnedStream;
use crate::types::{ElementType, Result, RowType, Rows, Vectors};

/// Pages are locked in multiples of this, which suits any size of page.
const PIECE: usize = if cfg!(test) { 4 << 10 } else { 64 << 10 };

/// No kernel writes them. Dropping them waits for the stream that they were made for; work on any other
/// stream must have ended by then.
pub(crate) struct PinnedRows {
    stream: Arc<OwnedStream>,
    /// They are kept for good if the GPU cannot be shown to have let go of them.
    pages: ManuallyDrop<MmapRaw>,
    /// As the GPU sees them.
    address: u64,
    stride: usize,
    /// Where each locked piece ends. Only the one who fills the rows takes this lock.
    ends: Mutex<Vec<usize>>,
}

impl PinnedRows {
    /// Locks `rows` where they are, each padded with zeros to `stride`, with room for `len`.
    pub fn new(stream: &Arc<OwnedStream>, mut rows: Rows, stride: usize, len: usize) -> Result<Self> {
        let count = rows.view().len();
        let row_bytes = rows.view().row_bytes();
        let bytes = (len * stride).max(1).next_multiple_of(PIECE);
        // Pages that are not touched cost nothing. Without them, the first add moves the rows.
        _ = rows.reserve((bytes + bytes / 2) / row_bytes);
        let mut pages = rows.into_pages(bytes)?;
        pad_in_place(&mut pages[..count * stride], row_bytes, stride);
        let pages = ManuallyDrop::new(pages.into());
        let mut pinned = Self { stream: stream.clone(), pages, address: 0, stride, ends: Mutex::default() };
        pinned.address = pinned.lock_up_to(bytes)?;
        Ok(pinned)
    }

    /// Makes room for `len` rows in place, and says whether it could.
    pub fn grow(&self, len: usize) -> Result<bool> {
        let locked = self.ends.lock().last().copied().unwrap_or(0);
        let wanted = len * self.stride;
        let end =
            wanted.max(locked + locked / 64).next_multiple_of(PIECE).min(self.pages.len() / PIECE * PIECE);
        // Only where the GPU uses the host's addresses is the new piece sure to follow the old.
        let is_mirrored = self.address == self.pages.as_ptr().addr() as u64;
        Ok(wanted <= locked || (is_mirrored && wanted <= end && self.lock_up_to(end).map(|_| true)?))
    }

    /// Gives the new piece's address, as the GPU sees it.
    fn lock_up_to(&self, end: usize) -> Result<u64> {
        let context = self.stream.get().context;
        let mut ends = self.ends.lock();
        let locked = ends.last().copied().unwrap_or(0);
        let (start, bytes) = (self.pages.as_mut_ptr().wrapping_add(locked), end - locked);
        let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the pages are ours, and stay mapped until they are unregistered.
        unsafe { call!(context, cuMemHostRegister(start, bytes, flags)) }.map_err(|error| {
            error.noting(format_args!("{bytes} bytes of page-locked host memory were wanted"))
        })?;
        ends.push(end);
        let mut address = 0;
        // SAFETY: the pages are registered, and the call only writes the address.
        unsafe { call!(context, cuMemHostGetDevicePointer(&mut address, start, 0)) }.map(|()| address)
    }

    /// A copy of the first `count`, with room for `len`.
    pub fn copy(&self, stream: &Arc<OwnedStream>, count: usize, len: usize) -> Result<Self> {
        let padded = RowType { dim: self.stride, element: ElementType::U8 };
        let mut rows = Rows::none(padded);
        rows.reserve(len)?;
        rows.extend(padded.view(self.padded(0..count)))?;
        Self::new(stream, rows, self.stride, len)
    }

    fn slots(&self, slots: Range<usize>) -> *mut [u8] {
        assert!(slots.end * self.stride <= self.pages.len());
        let start = self.pages.as_mut_ptr().wrapping_add(slots.start * self.stride);
        std::ptr::slice_from_raw_parts_mut(start, slots.len() * self.stride)
    }

    /// The rows in `slots`, with their padding. They are in the caller's snapshot, and only the writer reads vacant ones.
    pub fn padded(&self, slots: Range<usize>) -> &[u8] {
        // SAFETY: nothing writes slots that a snapshot reads.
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
        let ends = self.ends.get_mut();
        context.release(|| {
            for (start, _) in [&0].into_iter().chain(ends.iter()).zip(ends.iter()) {
                // SAFETY: a piece starts there, and its last use has ended.
                unsafe { call!(context, cuMemHostUnregister(self.pages.as_mut_ptr().wrapping_add(*start))) }?;
            }
            // SAFETY: nothing uses the pages after this.
            unsafe { ManuallyDrop::drop(&mut self.pages) };
            Ok(())
        });
    }
}
