//! Lays several arrays out in one allocation.

use crate::cuda::kernels::DeviceCodes;
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::types::Result;

/// Hands out aligned addresses, one array after another.
pub(crate) struct ArenaLayout(u64);

impl ArenaLayout {
    pub fn at(address: u64) -> Self {
        Self(address)
    }

    pub fn array<T>(&mut self, len: usize) -> u64 {
        let address = self.0;
        self.0 += (len * size_of::<T>()).next_multiple_of(256) as u64;
        address
    }

    /// Room for `count` codes of `values` values, each of `bits` bits.
    pub fn codes(&mut self, count: usize, values: usize, bits: u32) -> DeviceCodes {
        let stride = values * bits as usize / 8;
        let data = self.array::<u8>(count * stride);
        DeviceCodes { data, factors: self.array::<[f32; 2]>(count), stride: stride as u32, bits }
    }

    pub fn codes_like(&mut self, count: usize, model: &DeviceCodes) -> DeviceCodes {
        self.codes(count, model.values(), model.bits)
    }
}

/// The bytes that `layout` takes.
pub(crate) fn arena_bytes<T>(layout: impl FnOnce(&mut ArenaLayout) -> T) -> usize {
    let mut arena = ArenaLayout::at(0);
    layout(&mut arena);
    arena.0 as usize
}

/// Allocates what `layout` takes. Its addresses hold for as long as the buffer lives.
pub(crate) fn allocate_arena<T>(
    stream: &BuildStream,
    layout: impl Fn(&mut ArenaLayout) -> T,
) -> Result<(DeviceBuffer, T)> {
    let buffer = stream.alloc(arena_bytes(&layout))?;
    let arrays = layout(&mut ArenaLayout::at(buffer.address()));
    Ok((buffer, arrays))
}

/// Lays `layout` out in the stream's scratch. Its addresses hold until the scratch is next borrowed.
pub(crate) fn borrow_arena<T>(stream: &BuildStream, layout: impl Fn(&mut ArenaLayout) -> T) -> Result<T> {
    Ok(layout(&mut ArenaLayout::at(stream.scratch(arena_bytes(&layout))?)))
}
