//! A private stream for a build, a load, a save or a write.

use std::cell::RefCell;
use std::sync::Arc;

use super::budget::Budget;
use super::context::Entered;
use super::gpu::{Gpu, Limits};
use super::in_flight::{InFlightOp, Operation};
use super::mapped_buffer::MappedBuffer;
use super::memory::{DeviceBuffer, free_and_total};
use super::staging::{StagingRing, pad_in_place, restride};
use super::stream::{OwnedStream, Priority, StreamRef};
use crate::cuda::kernels::Launch;
use crate::types::Result;

/// The driver copies this much from pageable memory at once, with no wait for the stream.
const INLINE_BYTES: usize = if cfg!(test) { 256 } else { 32 << 10 };

/// Everything happens in the order asked. Dropping it waits for what is queued.
pub(crate) struct BuildStream<'a> {
    pub gpu: &'a Gpu,
    stream: Arc<OwnedStream>,
    is_pooled: bool,
    budget: RefCell<Option<Budget>>,
    ring: RefCell<StagingRing>,
    scratch: RefCell<Option<DeviceBuffer>>,
    in_flight: InFlightOp,
    _entered: Entered<'a>,
}

impl<'a> BuildStream<'a> {
    /// For a build or a load. Its memory comes straight from the driver, and goes back there.
    pub fn begin(gpu: &'a Gpu) -> Result<Self> {
        Self::new(gpu, Priority::Usual, false)
    }

    /// For work on an index that is being served. Its memory comes from the pool, since freeing any other waits for
    /// all that the GPU has queued, whoever's it is.
    pub fn beside_searches(gpu: &'a Gpu, priority: Priority) -> Result<Self> {
        Self::new(gpu, priority, true)
    }

    fn new(gpu: &'a Gpu, priority: Priority, is_pooled: bool) -> Result<Self> {
        let _entered = gpu.context.enter()?;
        gpu.release_orphans();
        let stream = Arc::new(OwnedStream::new(&gpu.context, priority)?);
        let in_flight = gpu.context.in_flight.register();
        in_flight.begin(Operation::Build(None));
        Ok(Self {
            gpu,
            stream,
            is_pooled,
            budget: RefCell::default(),
            ring: RefCell::new(gpu.spare_ring.pop().unwrap_or_default()),
            scratch: RefCell::default(),
            in_flight,
            _entered,
        })
    }

    pub fn get(&self) -> StreamRef<'_> {
        self.stream.get()
    }

    /// For memory whose drop is to wait for this stream.
    pub fn shared(&self) -> &Arc<OwnedStream> {
        &self.stream
    }

    /// Later allocations fail unless they fit `budget`.
    pub fn set_budget(&self, budget: Option<Budget>) {
        self.budget.replace(budget);
    }

    /// What can still be allocated.
    pub fn spare_bytes(&self) -> Result<usize> {
        let [free, _] = free_and_total(&self.gpu.context)?;
        Ok(self.budget.borrow().as_ref().map_or(free, |budget| budget.spare().min(free)))
    }

    pub fn limits(&self) -> Limits {
        self.gpu.limits()
    }

    /// Uninitialised memory. Dropping it waits for this stream, so drop buffers between phases.
    pub fn alloc(&self, bytes: usize) -> Result<DeviceBuffer> {
        let mut budget = self.budget.borrow_mut();
        budget.iter().try_for_each(|budget| budget.admit(bytes))?;
        let buffer = if self.is_pooled && bytes > 0 {
            let lent = self.gpu.pool.alloc(self.get(), bytes)?.keep();
            DeviceBuffer::lent(&self.stream, lent.address(), bytes, Box::new(lent))
        } else {
            DeviceBuffer::new(&self.stream, bytes)?
        };
        budget.iter_mut().for_each(|budget| budget.count(buffer.watch(), bytes));
        Ok(buffer)
    }

    /// The same, for memory that can grow in place to `most` bytes.
    pub fn map(&self, bytes: usize, most: usize) -> Result<MappedBuffer> {
        let mut budget = self.budget.borrow_mut();
        budget.iter().try_for_each(|budget| budget.admit(bytes))?;
        let buffer = MappedBuffer::new(&self.stream, most)?;
        buffer.grow(bytes)?;
        budget.iter_mut().for_each(|budget| budget.count(buffer.watch(), bytes));
        Ok(buffer)
    }

    /// Uninitialised memory for one short step, which the next call of this takes back. Allocating for
    /// each would take longer than most steps do.
    pub fn scratch(&self, bytes: usize) -> Result<u64> {
        let mut scratch = self.scratch.borrow_mut();
        if scratch.as_ref().is_none_or(|scratch| scratch.len() < bytes) {
            *scratch = None;
            *scratch = Some(self.alloc(bytes.next_multiple_of(1 << 20))?);
        }
        Ok(scratch.as_ref().map_or(0, DeviceBuffer::address))
    }

    /// Frees the scratch, for a phase that needs the room.
    pub fn drop_scratch(&self) {
        self.scratch.take();
    }

    /// An idle buffer of an earlier stream's, as if it had been allocated here.
    pub fn take_over(&self, buffer: DeviceBuffer) -> DeviceBuffer {
        buffer.moved_to(&self.stream)
    }

    pub fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        self.stream.get().fill(address, byte, bytes)
    }

    /// The source is pageable, and may be reused on return.
    pub fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= INLINE_BYTES {
            // SAFETY: the driver has read pageable memory by the time it returns.
            return unsafe { self.get().copy_in(address, bytes) };
        }
        self.upload_rows(address, 1, bytes, 1)
    }

    /// Pads each row with zeros to `stride`. The source may be reused on return.
    pub fn upload_rows(&self, address: u64, stride: usize, bytes: &[u8], row_bytes: usize) -> Result<()> {
        self.ring.borrow_mut().upload(
            self.get(),
            address,
            stride,
            bytes.len() / row_bytes,
            |first, staged| {
                let part = &bytes[first * row_bytes..][..staged.len() / stride * row_bytes];
                restride(staged, stride, part, row_bytes);
                Ok(())
            },
        )
    }

    /// The same, for `count` rows that `read` puts straight into page-locked memory. It is given the number of
    /// the first row that is wanted, and may not use this stream.
    pub fn upload_from(
        &self,
        address: u64,
        stride: usize,
        count: usize,
        row_bytes: usize,
        mut read: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.ring.borrow_mut().upload(self.get(), address, stride, count, |first, staged| {
            let dense = staged.len() / stride * row_bytes;
            read(first, &mut staged[..dense]).map(|()| pad_in_place(staged, row_bytes, stride))
        })
    }

    /// Waits for the bytes.
    pub fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.download_rows(address, 1, bytes, 1)
    }

    /// Takes the first `row_bytes` of each `stride`, and waits for them.
    pub fn download_rows(
        &self,
        address: u64,
        stride: usize,
        bytes: &mut [u8],
        row_bytes: usize,
    ) -> Result<()> {
        self.ring.borrow_mut().download(self.stream.get(), address, stride, bytes, row_bytes)
    }

    pub fn launch(&self, launch: &Launch) -> Result<()> {
        self.in_flight.begin(Operation::Build(Some(launch.kernel)));
        self.gpu.module.launch(self.stream.get(), launch)
    }

    /// Waits for everything queued, and reports any fault.
    pub fn finish(&self) -> Result<()> {
        self.stream.get().synchronize()?;
        self.gpu.context.usable()
    }
}

impl Drop for BuildStream<'_> {
    fn drop(&mut self) {
        self.stream.drain();
        self.scratch.take();
        drop(self.gpu.spare_ring.push(self.ring.take()));
    }
}
