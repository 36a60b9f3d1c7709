//! A table that never changes, but from which a longer one can be made without a copy.
//!
//! Tables share a buffer, and each is a prefix of it. The buffer counts the values that have been claimed.
//! 1. The count only rises, and the call that raises it is the only one to write the values that it passed.
//! 2. A table of some length exists only after all values below that length are written.
//!
//! So no value is written while it can be read. A table whose end has been claimed by another is copied.

use std::ops::Deref;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

use super::pages::huge_pages;
use crate::types::Result;

#[repr(align(64))]
struct Line {
    _bytes: [u8; 64],
}

struct Buffer<T> {
    /// Owns the memory, as its spare capacity.
    _lines: Vec<Line>,
    start: *mut T,
    capacity: usize,
    claimed: AtomicUsize,
}

// SAFETY: the buffer owns what `start` points to, which is plain data.
unsafe impl<T: Pod> Send for Buffer<T> {}
// SAFETY: by the rules above, threads share only values that no longer change.
unsafe impl<T: Pod> Sync for Buffer<T> {}

/// Starts on a cache line.
#[derive(Clone)]
pub(crate) struct AppendOnly<T> {
    buffer: Arc<Buffer<T>>,
    len: usize,
}

impl<T: Pod> AppendOnly<T> {
    /// An empty table that can grow by half past `len` in place. Memory that is not touched costs nothing.
    pub fn with_room_past(len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= align_of::<Line>()) };
        let capacity = len + len / 2;
        let mut lines = huge_pages::<Line>((capacity * size_of::<T>()).div_ceil(size_of::<Line>()))?;
        let start = lines.as_mut_ptr().cast();
        let claimed = AtomicUsize::new(0);
        Ok(Self { buffer: Arc::new(Buffer { _lines: lines, start, capacity, claimed }), len: 0 })
    }

    pub fn copy_of(values: &[T]) -> Result<Self> {
        Self::with_room_past(values.len())?.followed_by(values)
    }

    pub fn followed_by(&self, values: &[T]) -> Result<Self> {
        self.extended(values.len(), |new| new.copy_from_slice(values))
    }

    /// This table and then `count` more values, which are zero until `fill` writes them.
    pub fn extended(&self, count: usize, fill: impl FnOnce(&mut [T])) -> Result<Self> {
        let Buffer { start, capacity, claimed, .. } = &*self.buffer;
        let len = self.len + count;
        // The count orders no memory: the values reach another thread only along with a table.
        let claim = || claimed.compare_exchange(self.len, len, Ordering::Relaxed, Ordering::Relaxed).is_ok();
        if count > capacity - self.len || !claim() {
            return Self::with_room_past(len)?.followed_by(self)?.extended(count, fill);
        }
        // SAFETY: the range is within the capacity, and this call alone has claimed it. Zeros are valid values.
        fill(unsafe {
            start.add(self.len).write_bytes(0, count);
            slice::from_raw_parts_mut(start.add(self.len), count)
        });
        Ok(Self { buffer: Arc::clone(&self.buffer), len })
    }
}

impl<T> Deref for AppendOnly<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: these values are written, and never will be again.
        unsafe { slice::from_raw_parts(self.buffer.start, self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_to_extend_a_table_shares_its_memory() {
        let base = AppendOnly::copy_of(&[1u64, 2, 3, 4]).unwrap();
        let first = base.followed_by(&[5]).unwrap();
        let second = base.followed_by(&[6, 7]).unwrap();
        let outgrown = first.extended(2, |new| new[1] = 9).unwrap();
        assert_eq!((&base[..], &first[4..], &second[3..]), (&[1, 2, 3, 4][..], &[5][..], &[4, 6, 7][..]));
        assert_eq!(outgrown[..], [1, 2, 3, 4, 5, 0, 9]);
        assert_eq!(
            [first, second, outgrown].map(|table| table.as_ptr() == base.as_ptr()),
            [true, false, false]
        );
    }
}
