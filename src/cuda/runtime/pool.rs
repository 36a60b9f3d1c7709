//! Device memory that is allocated in stream order, so that a search never waits for it.

use std::sync::Arc;

use cudarc::driver::sys::{CUmemAllocationType, CUmemLocationType, CUmemPool_attribute};

use super::context::{Context, call};
use super::memory::explain_shortfall;
use super::recycler::{Block, Recycler};
use super::stream::StreamRef;
use crate::cuda::driver::{Handle, PoolProperties, RawPool};
use crate::types::Result;

/// A pool of our own: the default one belongs to the whole process.
pub(crate) struct MemoryPool {
    context: Arc<Context>,
    source: Source,
}

enum Source {
    Driver(RawPool),
    Recycler(Arc<Recycler>),
}

impl MemoryPool {
    /// While it holds up to `kept` bytes in all, it hands none back unasked.
    pub fn new(context: &Arc<Context>, gpu_has_pools: bool, kept: usize) -> Result<Self> {
        if !gpu_has_pools {
            return Ok(Self {
                context: context.clone(),
                source: Source::Recycler(Recycler::new(context).into()),
            });
        }
        let properties = PoolProperties {
            allocation_type: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32,
            handle_types: 0,
            location_type: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32,
            device: context.device,
            unused: [0; 9],
        };
        let mut raw = Handle::NULL;
        // SAFETY: the properties are valid, with zeros in all that is reserved.
        unsafe { call!(context, cuMemPoolCreate(&mut raw, &properties)) }?;
        let pool = Self { context: context.clone(), source: Source::Driver(raw) };
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pool is live, and that attribute is of 64 bits.
        unsafe { call!(context, cuMemPoolSetAttribute(raw, threshold, &mut (kept as u64))) }?;
        Ok(pool)
    }

    /// Another stream may use the memory only after an event that follows this call. `len` is above 0.
    pub fn alloc<'a>(&self, stream: StreamRef<'a>, len: usize) -> Result<Provisional<'a>> {
        let mut buffer = PoolBuffer { context: self.context.clone(), address: 0, len, recycled: None };
        match &self.source {
            Source::Driver(raw) => {
                let mut address = 0;
                // SAFETY: the pool and the stream are live.
                unsafe {
                    call!(self.context, cuMemAllocFromPoolAsync(&mut address, len, *raw, stream.raw()))
                }
                .map_err(|error| explain_shortfall(&self.context, len, error))?;
                buffer.address = address;
            }
            Source::Recycler(recycler) => {
                let block = recycler.take(len)?;
                buffer.address = block.address;
                buffer.recycled = Some((block, recycler.clone()));
            }
        }
        Ok(Provisional { buffer: Some(buffer), stream })
    }

    /// Hands what is unused back to the driver, if that takes no wait.
    pub fn trim(&self) {
        if let Source::Driver(raw) = self.source {
            // SAFETY: the pool is live.
            self.context.release(|| unsafe { call!(self.context, cuMemPoolTrimTo(raw, 0)) });
        }
    }

    /// As [`trim`](Self::trim), for a caller that may wait for the GPU.
    pub fn trim_fully(&self) {
        match &self.source {
            Source::Driver(_) => self.trim(),
            Source::Recycler(recycler) => self.context.release(|| recycler.free_idle()),
        }
    }
}

impl Drop for MemoryPool {
    fn drop(&mut self) {
        if let Source::Driver(raw) = self.source {
            // SAFETY: the pool is ours, and the driver keeps it until its last allocation is freed.
            self.context.release(|| unsafe { call!(self.context, cuMemPoolDestroy(raw)) });
        }
    }
}

/// A new allocation. Unless it is kept, it is rolled back on the stream that made it.
pub(crate) struct Provisional<'a> {
    buffer: Option<PoolBuffer>,
    stream: StreamRef<'a>,
}

impl Provisional<'_> {
    pub fn keep(mut self) -> PoolBuffer {
        self.buffer.take().expect("only this call and Drop take the buffer")
    }
}

impl Drop for Provisional<'_> {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take() {
            buffer.free_on(self.stream);
        }
    }
}

/// Dropping it frees it at once, so its owner waits for its last use first.
pub(crate) struct PoolBuffer {
    context: Arc<Context>,
    address: u64,
    len: usize,
    recycled: Option<(Block, Arc<Recycler>)>,
}

impl PoolBuffer {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Frees it after what is queued on `stream`, which must follow every use.
    pub fn free_on(mut self, stream: StreamRef<'_>) {
        let address = std::mem::take(&mut self.address);
        if let Some((block, recycler)) = self.recycled.take() {
            return recycler.give_back(block, Some(stream));
        }
        // SAFETY: the memory is ours, and the stream is live.
        self.context.release(|| unsafe { call!(self.context, cuMemFreeAsync(address, stream.raw())) });
    }
}

impl Drop for PoolBuffer {
    fn drop(&mut self) {
        if let Some((block, recycler)) = self.recycled.take() {
            recycler.give_back(block, None);
        } else if self.address != 0 {
            // SAFETY: the memory is ours, and its owner has waited for its last use.
            self.context.release(|| unsafe { call!(self.context, cuMemFree(self.address)) });
        }
    }
}
