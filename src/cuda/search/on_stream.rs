//! A search on the caller's stream, from the caller's memory to the caller's memory.

use std::fmt;
use std::time::Duration;

use super::on_device::Planned;
use super::pointers;
use super::pointers::{DeviceNeighbors, DeviceQueries};
use super::searcher::Searcher;
use crate::cuda::runtime::{CompletionGuard, StreamRef};
use crate::search::{Request, Selections};
use crate::types::{Advice, Backend, Error, ErrorKind, Plan, Result};

impl Searcher {
    /// # Safety
    /// As [`Index::search_on_stream`](crate::Index::search_on_stream).
    pub unsafe fn search_on_stream(
        &self,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        request: &Request,
        selections: &Selections,
        timed: bool,
        stream: usize,
    ) -> Result<PendingSearch> {
        let context = &self.gpu.context;
        let _entered = context.enter()?;
        // SAFETY: the caller keeps the stream alive.
        let (stream, capturing) = unsafe { StreamRef::foreign(context, stream) }?;
        if capturing {
            let message = "the stream is capturing a CUDA graph: capture a search made by `Index::prepare`";
            return Err(Error::new(ErrorKind::Capture, Advice::FixCall, message));
        }
        let completion = CompletionGuard::take(&self.gpu)?;
        let io = pointers::check(context, queries, neighbors, request.k, completion.status_address())?;
        let Planned { launches, operation, plan, held } =
            self.plan_on_device("stream", request, selections, queries)?;
        let timed = completion.cover(stream, operation, || {
            if queries.len == 0 {
                return Ok(false);
            }
            let mut lease = self.lease(stream, stream.id()?, launches.scratch_bytes())?;
            let launches = launches.launches(self.device.address(), lease.scratch(), &io);
            // A measurement that fails is dropped, and the search goes on.
            let timer = timed.then(|| completion.timer(context)).flatten();
            let timer = timer.filter(|[start, _]| stream.record(start).is_ok());
            lease.holding([self.device.clone(), held], || self.gpu.module.launch_all(stream, &launches))?;
            let timed = timer.is_some_and(|[_, end]| stream.record(end).is_ok());
            lease.detach().map(|()| timed)
        })?;
        Ok(PendingSearch { completion, plan, queries: queries.len, timed })
    }
}

/// A search that has been queued on a stream. Dropping this neither waits for it nor cancels it.
#[must_use = "only this handle reports a refused query row"]
pub struct PendingSearch {
    completion: CompletionGuard,
    plan: Plan,
    queries: usize,
    timed: bool,
}

impl PendingSearch {
    /// Whether the answers are written. It never waits, and fails as [`wait`](Self::wait) does.
    pub fn poll(&self) -> Result<bool> {
        let _entered = self.completion.gpu.context.enter()?;
        if self.completion.done.is_complete()? { self.conclude().map(|()| true) } else { Ok(false) }
    }

    /// Waits until the answers are written. A query row with NaN or infinity is an error that names
    /// it: that row has no hits, and the others are answered.
    pub fn wait(&self) -> Result<()> {
        let _entered = self.completion.gpu.context.enter()?;
        self.completion.done.watch()?;
        self.conclude()
    }

    fn conclude(&self) -> Result<()> {
        self.completion.in_flight.end();
        self.completion.verdict()
    }

    /// As [`Neighbors::scanned`](crate::Neighbors::scanned). It waits first, and fails as [`wait`](Self::wait) does.
    pub fn scanned(&self) -> Result<usize> {
        self.wait().map(|()| if self.plan == Plan::Exact { self.queries } else { self.completion.given_up() })
    }

    /// The time that the search took on the GPU. `None` unless it was
    /// [`timed`](crate::SearchOptions::timed), has ended, and could be measured.
    pub fn elapsed(&self) -> Option<Duration> {
        let context = &self.completion.gpu.context;
        let _entered = self.timed.then(|| context.enter().ok())??;
        let [start, end] = self.completion.timer(context)?;
        end.since(start)
    }

    /// How the hits are found.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    /// The back end that answers.
    pub fn backend(&self) -> Backend {
        Backend::Cuda(self.completion.gpu.context.ordinal)
    }
}

impl fmt::Debug for PendingSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PendingSearch({} plan on {})", self.plan, self.backend())
    }
}
