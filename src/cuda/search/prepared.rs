//! A search with everything set up beforehand, so that launching it is only launches.

use std::fmt;
use std::sync::Arc;

use super::on_device::Planned;
use super::pointers;
use super::pointers::{DeviceNeighbors, DeviceQueries};
use super::searcher::Searcher;
use crate::cuda::kernels::Launch;
use crate::cuda::runtime::capture;
use crate::cuda::runtime::{
    BuildStream, CompletionGuard, DeviceBuffer, Gpu, GraphOwned, Operation, Priority, StreamRef,
};
use crate::search::{Request, Selections};
use crate::types::{Backend, Plan, Result};
use crate::util::span;

/// A search bound to its buffers, which can be captured in a CUDA graph. See
/// [`Index::prepare`](crate::Index::prepare).
///
/// It keeps the index as it was when prepared, and so does each graph that captured it.
pub struct PreparedSearch {
    used: Arc<Used>,
    launches: Vec<Launch>,
    operation: Operation,
    plan: Plan,
    queries: usize,
}

/// All of ours that the launches touch.
struct Used {
    completion: CompletionGuard,
    _scratch: DeviceBuffer,
    _filters: Arc<dyn Send + Sync>,
    searcher: Searcher,
}

impl GraphOwned for Used {
    fn gpu(&self) -> &Arc<Gpu> {
        &self.searcher.gpu
    }
}

impl Drop for Used {
    fn drop(&mut self) {
        // Replays have ended, since each graph holds a reference. This waits for direct launches.
        if self.searcher.gpu.context.usable().is_ok() {
            self.completion.done.drain();
            self.completion.in_flight.end();
        }
    }
}

impl Searcher {
    pub fn prepare(
        &self,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        request: &Request,
        selections: &Selections,
    ) -> Result<PreparedSearch> {
        let stream = BuildStream::beside_searches(&self.gpu, Priority::Usual)?;
        let completion = CompletionGuard::take(&self.gpu)?;
        let io =
            pointers::check(&self.gpu.context, queries, neighbors, request.k, completion.status_address())?;
        let Planned { launches, operation, plan, held } =
            self.plan_on_device("prepared", request, selections, queries)?;
        let scratch = stream.alloc(launches.scratch_bytes())?;
        // A capture cannot wait for an event from outside it, so the set-up ends here.
        stream.finish()?;
        let launches = match queries.len {
            0 => Vec::new(),
            _ => launches.launches(self.device.address(), scratch.address(), &io),
        };
        let used = Arc::new(Used { completion, _scratch: scratch, _filters: held, searcher: self.clone() });
        Ok(PreparedSearch { used, launches, operation, plan, queries: queries.len })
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
        let Used { completion, .. } = &*self.used;
        let gpu = self.used.gpu();
        let _entered = gpu.context.enter()?;
        // SAFETY: the caller keeps the stream alive.
        let (stream, capturing) = unsafe { StreamRef::foreign(&gpu.context, stream) }?;
        if capturing {
            capture::give_to_graph(stream, &self.used)?;
            completion.in_flight.begin(self.operation);
            return self.launches.iter().try_for_each(|launch| gpu.module.enqueue(stream, launch));
        }
        stream.wait(&completion.done)?;
        completion.cover(stream, self.operation, || gpu.module.launch_all(stream, &self.launches))
    }

    /// Reports a query row with NaN or infinity that a launch or replay has met since the last check.
    /// Such a row has no hits. Call it after waiting for the stream.
    pub fn check(&mut self) -> Result<()> {
        self.used.gpu().context.usable()?;
        self.used.completion.verdict().inspect_err(|_| self.used.completion.clear_verdict())
    }

    /// As [`Neighbors::scanned`](crate::Neighbors::scanned), for the last launch or replay. Call it after waiting
    /// for the stream.
    pub fn scanned(&self) -> Result<usize> {
        self.used.gpu().context.usable()?;
        Ok(if self.plan == Plan::Exact { self.queries } else { self.used.completion.given_up() })
    }

    /// How the hits are found.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    /// The back end that answers.
    pub fn backend(&self) -> Backend {
        self.used.searcher.backend()
    }
}

impl fmt::Debug for PreparedSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PreparedSearch({} plan on {})", self.plan, self.backend())
    }
}
