//! A pooled stream, for the length of one search.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gpu::Gpu;
use super::in_flight::Operation;
use super::stream_pool::PooledStream;
use crate::types::Result;

impl Gpu {
    pub fn borrow_stream(self: &Arc<Self>, operation: Operation) -> Result<StreamGuard> {
        let pooled = self.streams.take(&self.context)?;
        pooled.in_flight.begin(operation);
        Ok(StreamGuard { pooled: Some(pooled), idle: AtomicBool::new(false), gpu: self.clone() })
    }
}

/// A stream that was idle when it was lent. Dropping this waits for it, unless it is marked idle again.
pub(crate) struct StreamGuard {
    pooled: Option<PooledStream>,
    /// Only `Drop` reads it, so loom has nothing to model.
    idle: AtomicBool,
    gpu: Arc<Gpu>,
}

impl StreamGuard {
    /// The host has seen the last thing that the stream's work writes.
    pub fn mark_idle(&self) {
        self.idle.store(true, Ordering::Relaxed);
    }
}

impl Deref for StreamGuard {
    type Target = PooledStream;

    fn deref(&self) -> &PooledStream {
        self.pooled.as_ref().expect("only Drop takes the stream")
    }
}

impl DerefMut for StreamGuard {
    fn deref_mut(&mut self) -> &mut PooledStream {
        self.pooled.as_mut().expect("only Drop takes the stream")
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        let Some(pooled) = self.pooled.take() else { return };
        if !*self.idle.get_mut() {
            pooled.stream.drain();
        }
        pooled.in_flight.end();
        self.gpu.streams.give_back(pooled);
    }
}
