//! The pooled streams on which searches from host memory run.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::context::Context;
use super::flight::{Flight, Operation};
use super::gpu::Gpu;
use super::memory::Pinned;
use super::stream::Stream;
use crate::error::Result;
use crate::sync::ArrayQueue;

/// A call whose queries and answers fit is served without a copy.
pub(crate) const MAILBOX_BYTES: usize = 256 << 10;

/// Past this many callers at once, the extra streams are made for the call.
const KEPT_PORTS: usize = 256;

pub(crate) struct Port {
    pub stream: Stream,
    pub stream_id: u64,
    /// Host memory that kernels read queries from, and write answers to.
    pub mailbox: Pinned,
    flight: Flight,
}

impl Port {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let stream = Stream::new(context)?;
        let stream_id = stream.get().id()?;
        let mailbox = Pinned::zeroed(context, MAILBOX_BYTES)?;
        Ok(Self { stream, stream_id, mailbox, flight: context.flights.register() })
    }
}

/// Every port in it is idle.
pub(crate) struct Ports(ArrayQueue<Port>);

impl Ports {
    pub fn new() -> Self {
        Self(ArrayQueue::new(KEPT_PORTS))
    }
}

impl Gpu {
    pub(super) fn borrow_port(self: &Arc<Self>, operation: Operation) -> Result<Loan> {
        let port = self.ports.0.pop().map_or_else(|| Port::new(&self.context), Ok)?;
        port.flight.begin(operation);
        Ok(Loan { port: Some(port), idle: AtomicBool::new(false), gpu: self.clone() })
    }
}

/// A port that was idle when it was lent. Dropping this waits for it, unless it is marked idle again.
pub(crate) struct Loan {
    port: Option<Port>,
    /// Only `Drop` reads it, so loom has nothing to model.
    idle: AtomicBool,
    gpu: Arc<Gpu>,
}

impl Loan {
    /// The host has seen the last thing that the port's work writes.
    pub fn mark_idle(&self) {
        self.idle.store(true, Ordering::Relaxed);
    }
}

impl Deref for Loan {
    type Target = Port;

    fn deref(&self) -> &Port {
        self.port.as_ref().expect("only Drop takes the port")
    }
}

impl DerefMut for Loan {
    fn deref_mut(&mut self) -> &mut Port {
        self.port.as_mut().expect("only Drop takes the port")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(port) = self.port.take() else { return };
        if !*self.idle.get_mut() {
            port.stream.drain();
        }
        port.flight.end();
        drop(self.gpu.ports.0.push(port));
    }
}
