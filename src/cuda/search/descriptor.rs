//! The record on the GPU from which kernels read a snapshot, set up by the first search that needs it.
//!
//! 1. Set-up takes no lock. Racing searches each make a record; one is published and the rest roll back.
//! 2. A record is published only after its event is recorded, and that event is never recorded again.
//! 3. Whatever reads the record first waits for that event, on the GPU, until the host has seen it pass.

use std::sync::Arc;

use crate::cuda::runtime::{Context, Event, MemoryPool, Pinned, PoolBuffer, StreamRef};
use crate::types::Result;
use crate::util::sync::{AtomicU64, OnceLock, Ordering};

/// Its owner waits for every stream that used it before dropping it.
pub(crate) struct LazyDescriptor {
    /// Page-locked, because a copy from pageable memory may make the host wait for the stream.
    source: Pinned,
    published: OnceLock<Published>,
    /// 1 once the host has seen an answer that was made from the record.
    seen: AtomicU64,
}

pub(crate) struct Published {
    buffer: PoolBuffer,
    ready: Event,
}

impl LazyDescriptor {
    pub fn new(context: &Arc<Context>, record: &[u8]) -> Result<Self> {
        let mut source = Pinned::zeroed(context, record.len())?;
        // SAFETY: the memory is new.
        unsafe { source.bytes_mut() }.copy_from_slice(record);
        Ok(Self { source, published: OnceLock::new(), seen: AtomicU64::new(0) })
    }

    pub fn get_or_set_up(&self, pool: &MemoryPool, stream: StreamRef<'_>) -> Result<&Published> {
        if let Some(published) = self.published.get() {
            return Ok(published);
        }
        // SAFETY: nothing writes the source after `new`.
        let record = unsafe { self.source.bytes() };
        let ready = Event::new(stream.context)?;
        let buffer = pool.alloc(stream, record.len())?;
        // SAFETY: the source lives until our owner has waited for this stream, also if we fail below.
        unsafe { stream.copy_in(buffer.address(), record) }?;
        stream.record(&ready)?;
        Ok(self.published.get_or_init(|| Published { buffer: buffer.keep(), ready }))
    }

    /// Call it after a search has answered.
    pub fn mark_seen(&self) {
        if !self.is_seen() {
            self.seen.store(1, Ordering::Release);
        }
    }

    pub fn is_seen(&self) -> bool {
        self.seen.load(Ordering::Acquire) == 1
    }

    /// Frees the record on the GPU.
    pub fn clear(&mut self) {
        self.published.take();
    }
}

impl Published {
    pub fn address(&self) -> u64 {
        self.buffer.address()
    }

    /// Puts later work on `stream` after the set-up.
    pub fn precede(&self, stream: StreamRef<'_>) -> Result<()> {
        stream.wait(&self.ready)
    }
}
