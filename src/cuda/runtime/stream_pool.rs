//! The pooled streams on which searches from host memory run.

use std::sync::Arc;

use super::context::Context;
use super::in_flight::InFlightOp;
use super::memory::Pinned;
use super::stream::{OwnedStream, Priority};
use crate::types::Result;
use crate::util::sync::ArrayQueue;

/// A call whose queries and answers fit is served without a copy.
pub(crate) const PINNED_BYTES: usize = 256 << 10;

/// Past this many callers at once, the extra streams are made for the call.
const KEPT_STREAMS: usize = 256;

pub(crate) struct PooledStream {
    pub stream: OwnedStream,
    pub stream_id: u64,
    /// Host memory that kernels read queries from, and write answers to.
    pub pinned: Pinned,
    pub in_flight: InFlightOp,
}

impl PooledStream {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let stream = OwnedStream::new(context, Priority::Highest)?;
        let stream_id = stream.get().id()?;
        let pinned = Pinned::zeroed(context, PINNED_BYTES)?;
        Ok(Self { stream, stream_id, pinned, in_flight: context.in_flight.register() })
    }
}

/// Every stream in it is idle.
pub(crate) struct StreamPool(ArrayQueue<PooledStream>);

impl StreamPool {
    pub fn new() -> Self {
        Self(ArrayQueue::new(KEPT_STREAMS))
    }

    pub fn take(&self, context: &Arc<Context>) -> Result<PooledStream> {
        self.0.pop().map_or_else(|| PooledStream::new(context), Ok)
    }

    pub fn give_back(&self, idle: PooledStream) {
        drop(self.0.push(idle));
    }
}
