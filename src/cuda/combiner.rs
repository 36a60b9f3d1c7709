//! Lets small searches from many threads share launches, which the driver makes one at a time.
//!
//! 1. A call that finds nobody waiting and a turn free launches alone, with no lock and no allocation.
//! 2. Any other call joins a waiting group of its own kind. Whichever member first gets a turn leads the
//!    group. No turn is handed to a particular thread, since that thread may be off its core.
//! 3. A member that has waited too long leads without a turn. So a stalled thread holds up only its own
//!    group, no kind of call starves, and nobody sleeps in a group that has no leader.
//! 4. A leader publishes an outcome however it leaves.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Advice, Error, ErrorKind, Result};
use crate::neighbors::Neighbors;
use crate::plan::Request;
use crate::sync::{AtomicU64, Mutex, MutexGuard, OnceLock, Ordering, Poller};
use crate::vectors::{ElementType, Vectors};

/// When a call must wait for a turn, and for how long.
pub(super) struct Pace {
    /// Threads that may be launching at once. More would only queue on the driver's lock.
    pub launchers: u64,
    /// Launches that may be unfinished at once.
    pub flights: u64,
    /// How long a group's first call keeps its core. A turn comes free within one launch call, while a
    /// core that is yielded to other work may not come back for milliseconds.
    pub spinning: Duration,
    /// How long a call waits for a turn before it goes without one.
    pub patience: Duration,
    /// How long a call polls before it sleeps. A wake-up can take as long as a search.
    pub polling: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        // The driver spins while it waits, so a flight takes a core. The others gather the next groups.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            launchers: 1,
            flights: (cores as u64 / 2).clamp(1, 8),
            spinning: Duration::from_micros(10),
            patience: Duration::from_micros(200),
            polling: Duration::from_micros(1000),
        }
    }
}

/// Counts its thread until it is dropped. The counts only pace the calls, so they order nothing.
pub(super) struct Counted<'a>(&'a AtomicU64);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicU64) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }

    fn below(count: &'a AtomicU64, most: u64) -> Option<Self> {
        let raised = |now| (now < most).then_some(now + 1);
        count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, raised).ok().map(|_| Self(count))
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Calls that share one launch.
struct Group {
    /// Set once the group has a leader: a hint, read without the lock.
    led: OnceLock<()>,
    outcome: OnceLock<Result<Neighbors>>,
}

/// A group that has no leader yet.
struct Waiting {
    kind: (Request, ElementType),
    calls: Vec<Arc<[u8]>>,
    queries: usize,
    group: Arc<Group>,
}

pub(super) struct Combiner {
    pace: Pace,
    launchers: AtomicU64,
    flights: AtomicU64,
    /// The calls in `groups`: a hint, read without the lock.
    waiting: AtomicU64,
    groups: Mutex<Vec<Waiting>>,
}

impl Combiner {
    pub fn new(pace: Pace) -> Self {
        let [launchers, flights, waiting] = [0; 3].map(AtomicU64::new);
        Self { pace, launchers, flights, waiting, groups: Mutex::new(Vec::new()) }
    }

    pub fn waiting(&self) -> u64 {
        self.waiting.load(Ordering::Relaxed)
    }

    /// Answers `queries` in a launch of at most `room` queries. If this thread leads, `run` gets each
    /// call's queries and the turn, which it drops between its launch and its wait.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        room: usize,
        run: impl FnOnce(&[&[u8]], Counted<'_>) -> Result<Neighbors>,
    ) -> Result<Neighbors> {
        if self.waiting() == 0
            && let Some(turn) = self.turn()
        {
            let _flight = Counted::new(&self.flights);
            return run(&[queries.bytes()], turn);
        }
        let copy = Arc::from(queries.bytes());
        let (group, own) = self.join((*request, queries.element()), &copy, queries.len(), room);
        let mut poller = Poller::start();
        if let Some((calls, turn)) = self.contend(&group, own.start == 0, &mut poller) {
            let _unwinding = Abandon(&group);
            let flight = Counted::new(&self.flights);
            let outcome = run(&calls.iter().map(|call| &**call).collect::<Vec<_>>(), turn);
            drop(flight);
            group.outcome.get_or_init(|| outcome);
            if calls.len() > 1 {
                // Otherwise this thread may lead again and again, while answered ones wait for its core.
                poller.pause();
            }
        }
        while group.outcome.get().is_none() && poller.waited() < self.pace.polling {
            poller.pause();
        }
        group.outcome.wait().as_ref().map(|found| found.part(own)).map_err(Error::clone)
    }

    fn turn(&self) -> Option<Counted<'_>> {
        if self.flights.load(Ordering::Relaxed) >= self.pace.flights {
            return None;
        }
        Counted::below(&self.launchers, self.pace.launchers)
    }

    /// Gives the call's group, and its place among that group's queries.
    fn join(
        &self,
        kind: (Request, ElementType),
        call: &Arc<[u8]>,
        queries: usize,
        room: usize,
    ) -> (Arc<Group>, Range<usize>) {
        let mut groups = self.groups.lock();
        let open = groups.iter().position(|open| open.kind == kind && open.queries + queries <= room);
        let at = open.unwrap_or_else(|| {
            let group = Arc::new(Group { led: OnceLock::new(), outcome: OnceLock::new() });
            groups.push(Waiting { kind, calls: Vec::with_capacity(32), queries: 0, group });
            groups.len() - 1
        });
        let open = &mut groups[at];
        open.calls.push(call.clone());
        open.queries += queries;
        self.waiting.fetch_add(1, Ordering::Relaxed);
        (open.group.clone(), open.queries - queries..open.queries)
    }

    /// Returns once the group has a leader: with its calls and a turn, if that is this thread.
    fn contend(
        &self,
        group: &Arc<Group>,
        is_first: bool,
        poller: &mut Poller,
    ) -> Option<(Vec<Arc<[u8]>>, Counted<'_>)> {
        while group.led.get().is_none() {
            let waited = poller.waited();
            if waited >= self.pace.patience {
                return self
                    .close(self.groups.lock(), group)
                    .map(|calls| (calls, Counted::new(&self.launchers)));
            }
            // Waiting for the lock could take this thread off its core, and the turn with it.
            if let Some(turn) = self.turn()
                && let Some(groups) = self.groups.try_lock()
            {
                return self.close(groups, group).map(|calls| (calls, turn));
            }
            if is_first && waited < self.pace.spinning {
                std::hint::spin_loop();
            } else {
                poller.pause();
            }
        }
        None
    }

    /// Takes the group's calls, unless another member has.
    fn close(&self, mut groups: MutexGuard<'_, Vec<Waiting>>, group: &Arc<Group>) -> Option<Vec<Arc<[u8]>>> {
        let at = groups.iter().position(|open| Arc::ptr_eq(&open.group, group))?;
        let calls = groups.swap_remove(at).calls;
        self.waiting.fetch_sub(calls.len() as u64, Ordering::Relaxed);
        drop(groups);
        group.led.get_or_init(|| ());
        Some(calls)
    }
}

/// Fails a group whose leader leaves without an outcome.
struct Abandon<'a>(&'a Group);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        let message = "this search shared a launch with another, whose thread panicked";
        self.0.outcome.get_or_init(|| Err(Error::new(ErrorKind::Driver, Advice::Retry, message)));
    }
}
