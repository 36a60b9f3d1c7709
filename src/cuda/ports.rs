//! The pooled streams on which searches from host memory run.

use std::sync::Arc;

use super::context::Context;
use super::flight::{Flight, Operation};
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
        let (stream_id, mailbox) = (stream.get().id()?, Pinned::zeroed(context, MAILBOX_BYTES)?);
        Ok(Self { stream, stream_id, mailbox, flight: context.flights.register() })
    }
}

/// Every port in it is idle.
pub(crate) struct Ports(ArrayQueue<Port>);

impl Ports {
    pub fn new() -> Self {
        Self(ArrayQueue::new(KEPT_PORTS))
    }

    /// Lends an idle port to `search`, which leaves it idle if it succeeds.
    pub fn lend(
        &self,
        context: &Arc<Context>,
        operation: Operation,
        search: impl FnOnce(&mut Port) -> Result<()>,
    ) -> Result<()> {
        let port = self.0.pop().map_or_else(|| Port::new(context), Ok)?;
        port.flight.begin(operation);
        let mut loan = Loan { ports: self, port: None, idle: false };
        search(loan.port.insert(port))?;
        loan.idle = true;
        Ok(())
    }
}

struct Loan<'a> {
    ports: &'a Ports,
    port: Option<Port>,
    idle: bool,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Some(port) = self.port.take() else { return };
        if !self.idle {
            port.stream.drain();
        }
        port.flight.end();
        drop(self.ports.0.push(port));
    }
}
