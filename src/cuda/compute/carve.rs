//! Lays several arrays out in one allocation.

use super::records::Codes;
use crate::cuda::{DeviceBuffer, Work};
use crate::error::Result;

/// Hands out aligned addresses, one array after another.
pub(super) struct Carver(u64);

impl Carver {
    pub fn at(address: u64) -> Self {
        Self(address)
    }

    pub fn array<T>(&mut self, len: usize) -> u64 {
        let address = self.0;
        self.0 += (len * size_of::<T>()).next_multiple_of(256) as u64;
        address
    }

    /// Room for `count` codes of `values` values, each of `bits` bits.
    pub fn codes(&mut self, count: usize, values: usize, bits: u32) -> Codes {
        let stride = values * bits as usize / 8;
        let data = self.array::<u8>(count * stride);
        Codes { data, factors: self.array::<[f32; 2]>(count), stride: stride as u32, bits }
    }

    pub fn codes_like(&mut self, count: usize, model: &Codes) -> Codes {
        self.codes(count, (model.stride * 8 / model.bits) as usize, model.bits)
    }
}

/// The bytes that `layout` takes.
pub(super) fn measure<T>(layout: impl FnOnce(&mut Carver) -> T) -> usize {
    let mut carver = Carver::at(0);
    layout(&mut carver);
    carver.0 as usize
}

/// Allocates what `layout` takes. Its addresses hold for as long as the buffer lives.
pub(super) fn allocate<T>(work: &Work, layout: impl Fn(&mut Carver) -> T) -> Result<(DeviceBuffer, T)> {
    let buffer = work.alloc(measure(&layout))?;
    let arrays = layout(&mut Carver::at(buffer.address()));
    Ok((buffer, arrays))
}

/// Lays `layout` out in the work's scratch. Its addresses hold until the scratch is next borrowed.
pub(super) fn borrow<T>(work: &Work, layout: impl Fn(&mut Carver) -> T) -> Result<T> {
    Ok(layout(&mut Carver::at(work.scratch(measure(&layout))?)))
}
