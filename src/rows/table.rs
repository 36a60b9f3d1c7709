//! An array with a place for each slot, which the snapshots of an index share.
//!
//! 1. One writer at a time fills places that no snapshot reads: past the end of each, or vacant in each.
//! 2. A reader borrows only places that its own snapshot reads.
//!
//! So no value is written while it is borrowed. The writer, being the only one, may borrow any.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use bytemuck::Pod;

use crate::types::{ElementType, Result, RowType, Rows, copy};
use crate::util::SlotSet;

struct Buffer {
    _memory: Rows,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the buffer owns what `start` points to, which is plain data.
unsafe impl Send for Buffer {}
// SAFETY: by the rules above, no thread writes what another reads.
unsafe impl Sync for Buffer {}

/// Starts on a cache line.
#[derive(Clone)]
pub(crate) struct Table<T> {
    buffer: Arc<Buffer>,
    /// The values in a place.
    width: usize,
    len: usize,
    _values: std::marker::PhantomData<T>,
}

impl<T: Pod + Send + Sync> Table<T> {
    /// `len` places of zeros. It can grow by half in place, and memory that is not touched costs nothing.
    pub fn zeroed(len: usize, width: usize) -> Result<Self> {
        let place = RowType { dim: width * size_of::<T>(), element: ElementType::U8 };
        Ok(Self::in_memory_of(Rows::zeroed(len + len / 2, place)?, len, width))
    }

    pub fn copy_of(values: &[T], width: usize) -> Result<Self> {
        let mut table = Self::zeroed(values.len() / width, width)?;
        copy(table.unshared(), values);
        Ok(table)
    }

    fn in_memory_of(mut memory: Rows, len: usize, width: usize) -> Self {
        let room = memory.room_mut();
        let buffer = Buffer { start: room.as_mut_ptr(), bytes: room.len(), _memory: memory };
        Self { buffer: buffer.into(), width, len, _values: std::marker::PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn at(&self, place: usize) -> &[T] {
        self.span(place..place + 1)
    }

    #[inline(always)]
    pub fn get(&self, place: u32) -> T {
        self.at(place as usize)[0]
    }

    #[inline(always)]
    pub fn span(&self, places: Range<usize>) -> &[T] {
        assert!(places.start <= places.end && places.end <= self.len);
        // SAFETY: the places are in the buffer, which holds valid values, and nothing writes them while they are read.
        unsafe { slice::from_raw_parts(self.pointer(places.start), places.len() * self.width) }
    }

    /// All the values of a table that has no clone yet.
    pub fn unshared(&mut self) -> &mut [T] {
        assert!(Arc::get_mut(&mut self.buffer).is_some());
        // SAFETY: the places are in the buffer, and nothing else has it.
        unsafe { slice::from_raw_parts_mut(self.pointer(0), self.len * self.width) }
    }

    /// Fills `places` from `values`, and grows to hold them.
    ///
    /// # Safety
    /// No clone reads those places, or is being written.
    pub unsafe fn write(&mut self, places: &[u32], mut values: &[T]) -> Result<()> {
        self.grow(places.iter().max().map_or(0, |&last| last as usize + 1))?;
        for run in places.chunk_by(|a, b| a + 1 == *b) {
            let (own, rest) = values.split_at(run.len() * self.width);
            // SAFETY: the places are in the buffer, and the caller rules out other users.
            copy(unsafe { slice::from_raw_parts_mut(self.pointer(run[0] as usize), own.len()) }, own);
            values = rest;
        }
        Ok(())
    }

    /// Adds places at the end.
    ///
    /// # Safety
    /// No longer clone is read, and none is being written.
    pub unsafe fn push(&mut self, values: &[T]) -> Result<()> {
        let end = self.len;
        self.grow(end + values.len() / self.width)?;
        // SAFETY: as in `write`.
        copy(unsafe { slice::from_raw_parts_mut(self.pointer(end), values.len()) }, values);
        Ok(())
    }

    /// Moves to memory that no clone shares.
    pub fn detach(&mut self) -> Result<()> {
        Self::copy_of(self.span(0..self.len), self.width).map(|own| *self = own)
    }

    /// The same, for one who is not the writer, and so may not read the `vacant` places.
    pub fn detach_around(&mut self, vacant: &SlotSet) -> Result<()> {
        let mut own = Self::zeroed(self.len, self.width)?;
        let values = own.unshared();
        for gap in vacant.gaps(0..self.len) {
            copy(&mut values[gap.start * self.width..gap.end * self.width], self.span(gap));
        }
        *self = own;
        Ok(())
    }

    fn grow(&mut self, len: usize) -> Result<()> {
        if len * self.width * size_of::<T>() > self.buffer.bytes {
            let mut grown = Self::zeroed(len, self.width)?;
            copy(&mut grown.unshared()[..self.len * self.width], self.span(0..self.len));
            *self = grown;
        }
        self.len = self.len.max(len);
        Ok(())
    }

    #[inline(always)]
    fn pointer(&self, place: usize) -> *mut T {
        self.buffer.start.cast::<T>().wrapping_add(place * self.width)
    }
}

impl Table<u8> {
    /// Takes `rows` where they are.
    pub fn of_rows(mut rows: Rows) -> Self {
        let len = rows.view().len();
        let width = rows.view().row_bytes();
        // Without that room, the first add moves them.
        _ = rows.reserve(len + len / 2);
        Self::in_memory_of(rows, len, width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_share_memory_until_one_outgrows_it_or_leaves() {
        let first = Table::copy_of(&[1u64, 2, 3, 4, 5, 6, 7, 8], 2).unwrap();
        let mut next = first.clone();
        // SAFETY: there is one thread, and it borrows nothing.
        let write = |table: &mut Table<u64>, places: &[u32], values: &[u64]| unsafe {
            table.write(places, values).unwrap();
        };
        write(&mut next, &[1, 4], &[30, 40, 90, 100]);
        assert_eq!((first.len(), first.at(1), next.span(3..5)), (4, &[30, 40][..], &[7, 8, 90, 100][..]));
        let mut left = next.clone();
        left.detach().unwrap();
        write(&mut left, &[0], &[0, 0]);
        write(&mut next, &[2, 50], &[0, 0, 9, 9]);
        assert_eq!((first.span(0..3), next.at(4)), (&[1, 2, 30, 40, 5, 6][..], &[90, 100][..]));
    }
}
