//! What a GPU derives from each row, and keeps beside it.

use super::slot_array::SlotArray;
use crate::cuda::kernels::{DeviceCodes, FACTORS_BYTES};
use crate::cuda::runtime::BuildStream;
use crate::types::Result;

#[derive(Clone, Default)]
pub(crate) struct Derived {
    /// Those that a walk reads, if it reads any,
    pub codes: Option<CodeArrays>,
    /// and whole ones beside short ones.
    pub whole_codes: Option<CodeArrays>,
    pub spacings: Option<SlotArray>,
    /// Under the inner product.
    pub lengths: Option<SlotArray>,
}

impl Derived {
    pub fn arrays_mut(&mut self) -> impl Iterator<Item = &mut SlotArray> {
        let codes = self.codes.iter_mut().chain(&mut self.whole_codes);
        codes
            .flat_map(|codes| [&mut codes.data, &mut codes.factors])
            .chain(&mut self.spacings)
            .chain(&mut self.lengths)
    }
}

#[derive(Clone)]
pub(crate) struct CodeArrays {
    pub data: SlotArray,
    pub factors: SlotArray,
    stride: u32,
    bits: u32,
}

impl CodeArrays {
    /// Room for `count` codes of `values` values, each of `bits` bits.
    pub fn new(stream: &BuildStream, count: usize, values: usize, bits: u32) -> Result<Self> {
        let stride = values * bits as usize / 8;
        let data = SlotArray::new(stream, count, stride)?;
        Ok(Self { data, factors: SlotArray::new(stream, count, FACTORS_BYTES)?, stride: stride as u32, bits })
    }

    pub fn on_device(&self) -> DeviceCodes {
        DeviceCodes {
            data: self.data.address(),
            factors: self.factors.address(),
            stride: self.stride,
            bits: self.bits,
        }
    }
}
