//! An array in device memory with a place for each slot, which the snapshots of an index share. A write fills only
//! places that none of them reads.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::arena::borrow_arena;
use super::growing_buffer::GrowingBuffer;
use crate::cuda::kernels::{CopyColumns, Kernel, Launch};
use crate::cuda::runtime::BuildStream;
use crate::types::Result;

#[derive(Clone)]
pub(crate) struct SlotArray {
    buffer: Arc<GrowingBuffer>,
    /// The bytes of a place: whole words.
    stride: usize,
    len: usize,
}

/// Whether distinct, rising `slots` follow each other.
pub(crate) fn is_one_run(slots: &[u32]) -> bool {
    slots.last().is_some_and(|last| (last - slots[0]) as usize == slots.len() - 1)
}

impl SlotArray {
    pub fn new(stream: &BuildStream, len: usize, stride: usize) -> Result<Self> {
        GrowingBuffer::new(stream, len * stride).map(|buffer| Self::of(buffer, len, stride))
    }

    pub fn of(buffer: GrowingBuffer, len: usize, stride: usize) -> Self {
        Self { buffer: buffer.into(), stride, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn address(&self) -> u64 {
        self.buffer.address()
    }

    pub fn address_of(&self, place: usize) -> u64 {
        self.address() + (place * self.stride) as u64
    }

    /// Makes it at least `len` places long. It may move.
    pub fn grow(&mut self, stream: &BuildStream, len: usize) -> Result<()> {
        if let Some(moved) = self.buffer.reserve(stream, self.len * self.stride, len * self.stride, false)? {
            self.buffer = moved.into();
        }
        self.len = self.len.max(len);
        Ok(())
    }

    /// Moves to memory that no clone shares.
    pub fn detach(&mut self, stream: &BuildStream) -> Result<()> {
        let bytes = self.len * self.stride;
        self.buffer.copy(stream, bytes, bytes).map(|own| self.buffer = own.into())
    }

    /// Fills the places `slots`, which rise, from the host. It uses the scratch.
    pub fn upload(&self, stream: &BuildStream, slots: &[u32], bytes: &[u8]) -> Result<()> {
        if is_one_run(slots) {
            return stream.upload(self.address_of(slots[0] as usize), bytes);
        }
        let (targets, dense) =
            borrow_arena(stream, |arena| (arena.array::<u32>(slots.len()), arena.array::<u8>(bytes.len())))?;
        stream.upload(targets, cast_slice(slots))?;
        stream.upload(dense, bytes)?;
        self.scatter(stream, targets, slots.len(), dense)
    }

    /// Fills the `count` places that are listed at `targets` from the array at `dense`.
    pub fn scatter(&self, stream: &BuildStream, targets: u64, count: usize, dense: u64) -> Result<()> {
        let words = (self.stride / size_of::<u32>()) as u32;
        let job = CopyColumns {
            from: dense,
            to: self.address(),
            sources: 0,
            targets,
            from_stride: words,
            to_stride: words,
            columns: words,
            rows: count as u32,
        };
        stream.launch(&Launch::threads(Kernel::CopyWords, count * words as usize, &job))
    }
}
