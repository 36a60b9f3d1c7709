//! A search with everything set up beforehand, so that launching it is only launches.

use std::fmt;
use std::sync::Arc;

use super::capture::{self, GraphOwned};
use super::flight::Operation;
use super::gpu::Gpu;
use super::index::CudaIndex;
use super::kernels::Launch;
use super::memory::DeviceBuffer;
use super::pointers::{self, DeviceNeighbors, DeviceQueries};
use super::stream::StreamRef;
use super::tickets::HeldTicket;
use crate::device::Backend;
use crate::error::Result;
use crate::plan::{Plan, Request};
use crate::selection::Selection;
use crate::trace::span;

/// A search bound to its buffers, which can be captured in a CUDA graph. See
/// [`Index::prepare`](crate::Index::prepare).
///
/// It keeps the index as it was when prepared, and so does each graph that captured it.
pub struct PreparedSearch {
    used: Arc<Used>,
    launches: Vec<Launch>,
    operation: Operation,
    plan: Plan,
}

/// All of ours that the launches touch.
struct Used {
    ticket: HeldTicket,
    _scratch: DeviceBuffer,
    _among: Option<Arc<Selection>>,
    index: Arc<CudaIndex>,
}

impl GraphOwned for Used {
    fn gpu(&self) -> &Arc<Gpu> {
        &self.index.gpu
    }
}

impl Drop for Used {
    fn drop(&mut self) {
        // Replays have ended, since each graph holds a reference. This waits for direct launches.
        if self.index.gpu.context.usable().is_ok() {
            self.ticket.done.drain();
            self.ticket.flight.end();
        }
    }
}

impl CudaIndex {
    pub fn prepare(
        self: &Arc<Self>,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        request: &Request,
        among: Option<Arc<Selection>>,
    ) -> Result<PreparedSearch> {
        let work = self.gpu.work()?;
        let ticket = HeldTicket::take(&self.gpu)?;
        let io = pointers::check(&self.gpu.context, queries, neighbors, request.k, ticket.status_address())?;
        let (pipeline, operation) = self.plan_on_device("prepared", request, among.as_deref(), queries)?;
        let scratch = work.alloc(pipeline.scratch_bytes())?;
        // A capture cannot wait for an event from outside it, so the set-up ends here.
        let descriptor = self.descriptor.get_or_set_up(&self.gpu.pool, work.stream())?;
        descriptor.precede(work.stream())?;
        work.finish()?;
        let launches = match queries.len {
            0 => Vec::new(),
            _ => pipeline.launches(descriptor.address(), scratch.address(), &io),
        };
        let used = Arc::new(Used { ticket, _scratch: scratch, _among: among, index: self.clone() });
        Ok(PreparedSearch { used, launches, operation, plan: pipeline.plan() })
    }
}

impl PreparedSearch {
    /// Queues the search on `stream`, a `CUstream` or `cudaStream_t` that may be capturing. It allocates
    /// no GPU memory and never waits. Direct launches run one after another, whatever their streams.
    ///
    /// # Safety
    /// `stream` is live. The buffers given to [`Index::prepare`](crate::Index::prepare) stay allocated,
    /// and nothing else writes the queries or touches the answers, while a launch or a replay runs. A
    /// replay does not overlap another replay or a launch of this search: they share its scratch.
    pub unsafe fn launch(&mut self, stream: usize) -> Result<()> {
        let _span = span!("launch_prepared");
        let Used { ticket, .. } = &*self.used;
        let gpu = self.used.gpu();
        let _entered = gpu.context.enter()?;
        // SAFETY: the caller keeps the stream alive.
        let (stream, capturing) = unsafe { StreamRef::foreign(&gpu.context, stream) }?;
        if capturing {
            capture::give_to_graph(stream, &self.used)?;
            ticket.flight.begin(self.operation);
            return self.launches.iter().try_for_each(|launch| gpu.module.enqueue(stream, launch));
        }
        stream.wait(&ticket.done)?;
        ticket.cover(stream, self.operation, || gpu.module.launch_all(stream, &self.launches))
    }

    /// Reports a query row with NaN or infinity that a launch or replay has met since the last check.
    /// Such a row has no hits. Call it after waiting for the stream.
    pub fn check(&mut self) -> Result<()> {
        self.used.gpu().context.usable()?;
        self.used.ticket.verdict().inspect_err(|_| self.used.ticket.clear_verdict())
    }

    /// How the hits are found.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    /// The back end that answers.
    pub fn backend(&self) -> Backend {
        self.used.index.backend()
    }
}

impl fmt::Debug for PreparedSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PreparedSearch({} plan on {})", self.plan, self.backend())
    }
}
