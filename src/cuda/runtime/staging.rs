//! Moves pageable rows through page-locked chunks: all cores fill one while the GPU reads another.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::memory::Pinned;
use super::stream::{Event, StreamRef};
use crate::types::Result;

/// Tiny under test, so that small transfers go round the ring.
const CHUNK_BYTES: usize = if cfg!(test) { 64 << 10 } else { 16 << 20 };
const CHUNKS: usize = 3;

/// What one core copies at a time.
const TASK_BYTES: usize = CHUNK_BYTES / 64;

struct Chunk {
    memory: Pinned,
    /// Recorded after the chunk's latest upload.
    sent: Event,
}

/// Its owner waits for the stream before passing it on or dropping it.
#[derive(Default)]
pub(crate) struct StagingRing {
    /// Least recently used first.
    chunks: VecDeque<Chunk>,
    /// A copy may be queued that no event covers.
    interrupted: bool,
}

impl StagingRing {
    /// Sends `count` rows of `stride` bytes. `fill` is given room for some, after the number of the first.
    pub fn upload(
        &mut self,
        stream: StreamRef<'_>,
        mut address: u64,
        stride: usize,
        count: usize,
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let step = CHUNK_BYTES / stride;
        for first in (0..count).step_by(step) {
            let chunk = self.next(stream)?;
            // SAFETY: `next` waited for the chunk's last copy.
            let staged = unsafe { &mut chunk.memory.bytes_mut()[..step.min(count - first) * stride] };
            fill(first, staged)?;
            // SAFETY: the chunk is not touched again until `sent`, or the stream, has been waited for.
            unsafe { stream.copy_in(address, staged) }?;
            address += staged.len() as u64;
            stream.record(&chunk.sent)?;
            self.interrupted = false;
        }
        Ok(())
    }

    /// Takes the first `row_bytes` of each `stride`, and waits for them.
    pub fn download(
        &mut self,
        stream: StreamRef<'_>,
        mut address: u64,
        stride: usize,
        rows: &mut [u8],
        row_bytes: usize,
    ) -> Result<()> {
        for part in rows.chunks_mut(CHUNK_BYTES / stride * row_bytes) {
            let chunk = self.next(stream)?;
            // SAFETY: `next` waited for the chunk's last copy.
            let staged = unsafe { &mut chunk.memory.bytes_mut()[..part.len() / row_bytes * stride] };
            // SAFETY: the chunk is not touched again until the stream has been waited for.
            unsafe { stream.copy_out(staged, address) }?;
            stream.synchronize()?;
            restride(part, row_bytes, staged, stride);
            address += staged.len() as u64;
            self.interrupted = false;
        }
        Ok(())
    }

    /// An idle chunk. The ring grows only while all of its chunks are busy.
    fn next(&mut self, stream: StreamRef<'_>) -> Result<&mut Chunk> {
        if std::mem::replace(&mut self.interrupted, true) {
            stream.synchronize()?;
        }
        match self.chunks.front() {
            Some(oldest) if self.chunks.len() == CHUNKS || oldest.sent.is_complete()? => {
                oldest.sent.synchronize()?;
                self.chunks.rotate_left(1);
            }
            _ => {
                let sent = Event::new(stream.context)?;
                self.chunks.push_back(Chunk { memory: Pinned::zeroed(stream.context, CHUNK_BYTES)?, sent });
            }
        }
        Ok(self.chunks.back_mut().expect("a chunk was just put there"))
    }
}

/// Copies rows from one stride to another, cutting each or padding it with zeros.
pub(crate) fn restride(to: &mut [u8], to_stride: usize, from: &[u8], from_stride: usize) {
    let kept = to_stride.min(from_stride);
    let copy = |(to, from): (&mut [u8], &[u8])| {
        if to_stride == from_stride {
            return to.copy_from_slice(from);
        }
        for (to, from) in to.chunks_exact_mut(to_stride).zip(from.chunks_exact(from_stride)) {
            to[..kept].copy_from_slice(&from[..kept]);
            to[kept..].fill(0);
        }
    };
    let rows = TASK_BYTES.div_ceil(kept);
    if to.len() <= rows * to_stride {
        return copy((to, from));
    }
    to.par_chunks_mut(rows * to_stride).zip(from.par_chunks(rows * from_stride)).for_each(copy);
}

/// Spreads the rows that `room` starts with over all of it, and pads each with zeros.
pub(crate) fn pad_in_place(room: &mut [u8], row_bytes: usize, stride: usize) {
    for row in (0..room.len() / stride).rev().take_while(|_| row_bytes < stride) {
        room.copy_within(row * row_bytes..(row + 1) * row_bytes, row * stride);
        room[row * stride + row_bytes..(row + 1) * stride].fill(0);
    }
}
