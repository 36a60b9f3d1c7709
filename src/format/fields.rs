//! Takes arrays, one after another, from bytes that nobody vouches for.

use bytemuck::{Pod, cast_slice_mut};

use crate::types::room::zeros;
use crate::types::{Error, Result};

pub(super) struct Fields<'a> {
    pub bytes: &'a [u8],
    /// Makes the error for a fault in them.
    pub damaged: &'a dyn Fn(&str) -> Error,
}

impl<'a> Fields<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..count).ok_or_else(|| (self.damaged)("they end too soon"))
    }

    pub fn array<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let bytes = self.take(count.saturating_mul(size_of::<T>()))?;
        let mut values = zeros(count, "the index")?;
        cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values)
    }

    pub fn count(&mut self) -> Result<usize> {
        self.take(size_of::<u32>()).map(|bytes| bytemuck::pod_read_unaligned::<u32>(bytes) as usize)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        let length = self.count()?;
        str::from_utf8(self.take(length)?).map_err(|_| (self.damaged)("a string is not UTF-8"))
    }

    pub fn finish(self) -> Result<()> {
        if self.bytes.is_empty() { Ok(()) } else { Err((self.damaged)("they have bytes to spare")) }
    }
}
