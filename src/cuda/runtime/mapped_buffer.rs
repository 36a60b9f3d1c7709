//! Device memory that grows in place: a range of addresses, into which more is mapped at the end.

use std::sync::{Arc, Weak};

use cudarc::driver::sys::{CUmemAccess_flags, CUmemAllocationType, CUmemLocationType};
use parking_lot::Mutex;

use super::context::{Context, call};
use super::memory::explain_shortfall;
use super::stream::OwnedStream;
use crate::cuda::driver::{Access, AllocationProperties};
use crate::types::Result;

const DEVICE: u32 = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32;

/// Dropping it waits for the stream that it was made for; work on any other stream must have ended by then.
pub(crate) struct MappedBuffer {
    stream: Arc<OwnedStream>,
    address: u64,
    reserved: usize,
    granularity: usize,
    /// Only the one who fills the buffer takes this lock.
    mapping: Mutex<Mapping>,
    life: Arc<()>,
}

#[derive(Default)]
struct Mapping {
    /// The driver unmaps each by itself.
    pieces: Vec<usize>,
    /// Less than the pieces, if the GPU could not be given access to the last.
    len: usize,
}

impl MappedBuffer {
    /// It is empty, and can grow to `most` bytes.
    pub fn new(stream: &Arc<OwnedStream>, most: usize) -> Result<Self> {
        let context = stream.get().context;
        let mut granularity = 0;
        let mut address = 0;
        // SAFETY: the properties are valid, and option 0 asks for the least granularity.
        unsafe { call!(context, cuMemGetAllocationGranularity(&mut granularity, &properties(context), 0)) }?;
        let reserved = most.next_multiple_of(granularity);
        // SAFETY: the call only writes the address.
        unsafe { call!(context, cuMemAddressReserve(&mut address, reserved, 0, 0, 0)) }?;
        Ok(Self {
            stream: stream.clone(),
            address,
            reserved,
            granularity,
            mapping: Mutex::default(),
            life: Arc::default(),
        })
    }

    /// Grows it to at least `bytes`, which are within its [`room`](Self::room). What it holds may be read meanwhile.
    pub fn grow(&self, bytes: usize) -> Result<()> {
        let Mapping { pieces, len } = &mut *self.mapping.lock();
        let context = self.stream.get().context;
        let mapped: usize = pieces.iter().sum();
        let end = bytes.next_multiple_of(self.granularity).max(mapped);
        if end > mapped {
            let piece = Physical::new(context, end - mapped)?;
            // SAFETY: the piece is as long as the part of our range that it goes in, where nothing is mapped.
            unsafe {
                call!(context, cuMemMap(self.address + mapped as u64, end - mapped, 0, piece.handle, 0))
            }?;
            pieces.push(end - mapped);
        }
        if end > *len {
            let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE as u32;
            let access = Access { location_type: DEVICE, device: context.device, flags };
            // SAFETY: that part of the range is mapped.
            unsafe { call!(context, cuMemSetAccess(self.address + *len as u64, end - *len, &access, 1)) }?;
            *len = end;
        }
        Ok(())
    }

    /// No other stream uses it any more.
    pub fn moved_to(mut self, stream: &Arc<OwnedStream>) -> Self {
        self.stream = stream.clone();
        self
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn len(&self) -> usize {
        self.mapping.lock().len
    }

    pub fn room(&self) -> usize {
        self.reserved
    }

    /// Tells whether the buffer still lives.
    pub fn watch(&self) -> Weak<()> {
        Arc::downgrade(&self.life)
    }
}

impl Drop for MappedBuffer {
    fn drop(&mut self) {
        self.stream.drain();
        let context = self.stream.get().context;
        let pieces = &self.mapping.get_mut().pieces;
        let mut end = self.address + pieces.iter().sum::<usize>() as u64;
        context.release(|| {
            for &bytes in pieces.iter().rev() {
                end -= bytes as u64;
                // SAFETY: that is one whole piece, and its last use has ended.
                unsafe { call!(context, cuMemUnmap(end, bytes)) }?;
            }
            // SAFETY: the range is ours, with nothing mapped.
            unsafe { call!(context, cuMemAddressFree(self.address, self.reserved)) }
        });
    }
}

/// A handle of memory. A mapping keeps the memory after the handle is gone.
struct Physical<'a> {
    context: &'a Context,
    handle: u64,
}

impl<'a> Physical<'a> {
    fn new(context: &'a Context, bytes: usize) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: the properties are valid, and the size is a multiple of their granularity.
        unsafe { call!(context, cuMemCreate(&mut handle, bytes, &properties(context), 0)) }
            .map_err(|error| explain_shortfall(context, bytes, error))?;
        Ok(Self { context, handle })
    }
}

impl Drop for Physical<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        self.context.release(|| unsafe { call!(self.context, cuMemRelease(self.handle)) });
    }
}

fn properties(context: &Context) -> AllocationProperties {
    AllocationProperties {
        allocation_type: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32,
        handle_types: 0,
        location_type: DEVICE,
        device: context.device,
        unused: [0; 2],
    }
}
