//! Device memory and page-locked host memory. Allocating needs the context entered.

use std::sync::{Arc, Weak};

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};

use super::context::{Context, call};
use super::stream::{OwnedStream, StreamRef};
use crate::cuda::driver::Handle;
use crate::types::{Error, ErrorKind, Result, Shortfall};

pub(crate) fn free_and_total(context: &Context) -> Result<[usize; 2]> {
    let mut free = 0;
    let mut total = 0;
    // SAFETY: the call only writes the two counts.
    unsafe { call!(context, cuMemGetInfo(&mut free, &mut total)) }?;
    Ok([free, total])
}

/// Adds the bytes wanted and free to a failed allocation of device memory.
pub(crate) fn explain_shortfall(context: &Context, wanted: usize, error: Error) -> Error {
    if error.kind() != ErrorKind::OutOfMemory {
        return error;
    }
    match free_and_total(context) {
        Ok([free, _]) => error
            .noting(format_args!("{wanted} bytes were wanted on cuda:{}, with {free} free", context.ordinal))
            .with_shortfall(Shortfall { wanted, free }),
        Err(_) => error.noting(format_args!("{wanted} bytes were wanted on cuda:{}", context.ordinal)),
    }
}

/// Device memory. Dropping it waits for the stream that it was made for;
/// work on any other stream must have ended by then.
pub(crate) struct DeviceBuffer {
    stream: Arc<OwnedStream>,
    address: u64,
    len: usize,
    life: Arc<()>,
    /// Frees the memory, unless that came straight from the driver.
    lender: Option<Box<dyn Send + Sync>>,
}

impl DeviceBuffer {
    pub fn new(stream: &Arc<OwnedStream>, len: usize) -> Result<Self> {
        let context = stream.get().context;
        let mut address = 0;
        if len > 0 {
            // SAFETY: the call only writes the address.
            unsafe { call!(context, cuMemAlloc(&mut address, len)) }
                .map_err(|error| explain_shortfall(context, len, error))?;
        }
        Ok(Self { stream: stream.clone(), address, len, life: Arc::default(), lender: None })
    }

    pub fn lent(stream: &Arc<OwnedStream>, address: u64, len: usize, lender: Box<dyn Send + Sync>) -> Self {
        Self { stream: stream.clone(), address, len, life: Arc::default(), lender: Some(lender) }
    }

    /// No other stream uses it any more.
    pub fn moved_to(mut self, stream: &Arc<OwnedStream>) -> Self {
        self.stream = stream.clone();
        self
    }

    /// Tells whether the buffer still lives.
    pub fn watch(&self) -> Weak<()> {
        Arc::downgrade(&self.life)
    }

    pub fn stream(&self) -> StreamRef<'_> {
        self.stream.get()
    }

    /// Aligned to 256 bytes, and 0 for an empty buffer.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        if self.len > 0 {
            self.stream.drain();
        }
        if self.len > 0 && self.lender.is_none() {
            let context = self.stream.get().context;
            // SAFETY: the memory is ours, and its last use has ended.
            context.release(|| unsafe { call!(context, cuMemFree(self.address)) });
        }
    }
}

/// Page-locked host memory that kernels can address. Its owner waits for the GPU before dropping it.
pub(crate) struct Pinned {
    context: Arc<Context>,
    start: Handle<u8>,
    len: usize,
}

impl Pinned {
    pub fn zeroed(context: &Arc<Context>, len: usize) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the call only writes the pointer.
        unsafe { call!(context, cuMemHostAlloc(&mut start, len, flags)) }.map_err(|error| {
            error.noting(format_args!("{len} bytes of page-locked host memory were wanted"))
        })?;
        // SAFETY: the driver has just given us these bytes.
        unsafe { start.write_bytes(0, len) };
        Ok(Self { context: context.clone(), start: Handle(start), len })
    }

    /// With unified addressing, which every 64-bit process has, the GPU uses the host's address.
    pub fn address(&self) -> u64 {
        self.start.0.expose_provenance() as u64
    }

    /// # Safety
    /// No queued work uses the memory.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are ours and initialised, and the caller rules out the GPU.
        unsafe { std::slice::from_raw_parts_mut(self.start.0, self.len) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and its owner has waited for its last use.
        self.context.release(|| unsafe { call!(self.context, cuMemFreeHost(self.start.0)) });
    }
}
