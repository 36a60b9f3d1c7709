//! An index's rows in page-locked host memory, which kernels read over the bus.

use std::sync::Arc;

use rayon::prelude::*;

use super::memory::Pinned;
use super::staging::restride;
use super::stream::Stream;
use crate::error::Result;
use crate::vectors::Vectors;

/// No kernel writes them. Dropping them waits for the stream that they were made for; work on any other
/// stream must have ended by then.
pub(crate) struct HostRows {
    stream: Arc<Stream>,
    memory: Pinned,
    stride: usize,
    bytes: usize,
}

impl HostRows {
    /// Pads each row with zeros to `stride`.
    pub(super) fn new(stream: &Arc<Stream>, rows: Vectors<'_>, stride: usize) -> Result<Self> {
        let bytes = rows.len() * stride;
        let mut memory = Pinned::zeroed(stream.get().context, bytes.max(1))?;
        // SAFETY: the memory is new.
        restride(&mut unsafe { memory.bytes_mut() }[..bytes], stride, rows.bytes(), rows.row_bytes());
        Ok(Self { stream: stream.clone(), memory, stride, bytes })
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

    /// Takes the first `row_bytes` of each row.
    pub fn read(&self, to: &mut [u8], row_bytes: usize) {
        // SAFETY: no kernel writes the rows.
        restride(to, row_bytes, &unsafe { self.memory.bytes() }[..self.bytes], self.stride);
    }
}

impl Drop for HostRows {
    fn drop(&mut self) {
        self.stream.drain();
    }
}
