//! How much of a GPU's memory is free.

use super::context::call;
use super::gpu::Gpu;
use super::system;
use crate::device::Device;
use crate::error::{Advice, Error, ErrorKind, Result};

/// The bytes that are free on `device`, which must mean a GPU. Other processes' use counts too.
pub fn free_bytes(device: Device) -> Result<usize> {
    let no_gpu = || Error::new(ErrorKind::NoDevice, Advice::FixCall, format!("`{device}` is not a GPU here"));
    system::select(device)?.ok_or_else(no_gpu)?.free_bytes()
}

impl Gpu {
    pub(super) fn free_bytes(&self) -> Result<usize> {
        let _entered = self.context.enter()?;
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the call only writes the two counts.
        unsafe { call!(self.context, cuMemGetInfo(&mut free, &mut total)) }?;
        Ok(free)
    }
}
