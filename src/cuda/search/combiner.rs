//! Lets small searches from many threads share launches, which the driver makes one at a time.
//! It is a form of flat combining (Hendler et al., SPAA 2010), and takes no lock.
//!
//! 1. A call that finds nobody waiting and a turn free launches alone.
//! 2. Any other call joins the queue, and then tries to become the gatherer. If there is one, it waits.
//! 3. The gatherer waits for a turn, resigns, and only then empties the queue. So every waiter is
//!    taken by some gatherer. One that has waited too long goes on without a turn.
//! 4. It sorts the calls into launches, leads its own, and tells a member of each other one to lead it.
//! 5. A leader only launches. However it leaves, it tells each follower its place or the error, and each
//!    then collects its own answer.

use std::iter::once;
use std::sync::Arc;
// The count of callers only says how to wait, so loom has nothing to model.
use std::sync::atomic::AtomicU64 as Hint;
use std::time::Duration;

use crate::search::Request;
use crate::types::{Advice, ElementType, Error, ErrorKind, Result, Vectors};
use crate::util::sync::{AtomicU64, OnceLock, Ordering, Poller, SegQueue};

/// When a call must wait for a turn, and how it waits.
pub(crate) struct Pace {
    /// Threads that may be launching at once. More would only queue on the driver's lock.
    pub launchers: u64,
    /// Launches that may be uncollected at once.
    pub in_flight: u64,
    /// With more callers than this, those that wait take turns on the cores. With fewer they keep theirs,
    /// since a core that is yielded to other work may not come back for milliseconds.
    pub cores: u64,
    /// How long a follower stays awake. Waking it would cost its leader more than the launch does.
    pub awake: Duration,
    /// How long the gatherer waits for a turn before it goes without one.
    pub patience: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        let wait = Duration::from_millis(2);
        Self { launchers: 1, in_flight: 16, cores, awake: wait, patience: wait }
    }
}

/// Calls of one kind can share a launch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct CallKind {
    pub request: Request,
    pub element: ElementType,
    /// The address of their selection, or 0.
    pub selection: usize,
    /// The most queries in a launch.
    pub room: usize,
}

/// Counts its holder until it is dropped. The counts only pace the calls, so they order nothing.
pub(crate) struct Counted<'a>(&'a AtomicU64);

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

struct Leaving<'a>(&'a Hint);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Call<L> {
    kind: CallKind,
    queries: usize,
    bytes: Box<[u8]>,
    notice: OnceLock<Notice<L>>,
}

/// What a waiting call is told, once.
enum Notice<L> {
    Lead {
        followers: Vec<Arc<Call<L>>>,
    },
    /// The launch, and the call's first query in it.
    Launched(Result<(Arc<L>, usize)>),
}

/// `L` is a launch in flight.
pub(crate) struct Combiner<L> {
    pace: Pace,
    callers: Hint,
    launchers: AtomicU64,
    /// Leaders that have not yet collected.
    in_flight: AtomicU64,
    /// 1 while there is a gatherer. Only ever swapped, so that resigning sees every call that relied on it.
    gathering: AtomicU64,
    queue: SegQueue<Arc<Call<L>>>,
}

impl<L> Combiner<L> {
    pub fn new(pace: Pace) -> Self {
        let [launchers, in_flight, gathering] = [0; 3].map(AtomicU64::new);
        Self { pace, callers: Hint::new(0), launchers, in_flight, gathering, queue: SegQueue::new() }
    }

    pub fn waiting(&self) -> u64 {
        self.queue.len() as u64
    }

    /// If this thread leads, `launch` gets the queries of each call. Either way `collect` gets the launch that
    /// holds `queries`, the place of their first in it, and a way to wait.
    pub fn search<T>(
        &self,
        queries: Vectors<'_>,
        kind: CallKind,
        launch: impl FnOnce(&[&[u8]]) -> Result<L>,
        collect: impl FnOnce(&L, usize, Poller) -> Result<T>,
    ) -> Result<T> {
        self.callers.fetch_add(1, Ordering::Relaxed);
        let _caller = Leaving(&self.callers);
        if self.waiting() == 0
            && let Some(turn) = self.turn()
        {
            let _in_flight = Counted::new(&self.in_flight);
            let launched = launch(&[queries.bytes()])?;
            drop(turn);
            return collect(&launched, 0, self.poller());
        }
        let call = Arc::new(Call {
            kind,
            queries: queries.len(),
            bytes: queries.bytes().into(),
            notice: OnceLock::new(),
        });
        self.queue.push(call.clone());
        let turn = if self.gathering.swap(1, Ordering::AcqRel) == 0 { self.gather(&call) } else { None };
        let mut poller = self.poller();
        while poller.waited() < self.pace.awake && call.notice.get().is_none() {
            poller.pause();
        }
        let followers = match call.notice.wait() {
            Notice::Launched(Ok((launched, first))) => return collect(launched, *first, self.poller()),
            Notice::Launched(Err(error)) => return Err(error.clone()),
            Notice::Lead { followers } => Followers(followers),
        };

        let _in_flight = Counted::new(&self.in_flight);
        let turn = turn.unwrap_or_else(|| Counted::new(&self.launchers));
        let calls: Vec<&[u8]> = once(&call).chain(followers.0).map(|call| &*call.bytes).collect();
        let launched = launch(&calls).map(Arc::new);
        drop(turn);
        followers.tell(&launched, call.queries);
        collect(&*launched?, 0, self.poller())
    }

    pub fn is_crowded(&self) -> bool {
        self.callers.load(Ordering::Relaxed) > self.pace.cores
    }

    fn poller(&self) -> Poller {
        Poller::start(self.is_crowded())
    }

    fn turn(&self) -> Option<Counted<'_>> {
        if self.in_flight.load(Ordering::Relaxed) >= self.pace.in_flight {
            return None;
        }
        Counted::below(&self.launchers, self.pace.launchers)
    }

    /// Gives every queued call a leader. Returns a turn only if there is a launch for `own` to lead.
    fn gather(&self, own: &Arc<Call<L>>) -> Option<Counted<'_>> {
        let turn = self.await_turn(own);
        self.gathering.swap(0, Ordering::AcqRel);
        let mut launches: Vec<(usize, Vec<Arc<Call<L>>>)> = Vec::new();
        // Calls that come later find a new gatherer, so this one need not keep up with them.
        for call in (0..self.queue.len()).map_while(|_| self.queue.pop()) {
            let fits = |(queries, calls): &&mut (usize, Vec<Arc<Call<L>>>)| {
                calls[0].kind == call.kind && queries + call.queries <= call.kind.room
            };
            match launches.iter_mut().find(fits) {
                Some((queries, calls)) => {
                    *queries += call.queries;
                    calls.push(call);
                }
                None => launches.push((call.queries, vec![call])),
            }
        }
        for (_, mut followers) in launches {
            // This thread is running, so it leads where it can.
            let leader = followers.iter().position(|call| Arc::ptr_eq(call, own)).unwrap_or(0);
            followers.swap_remove(leader).notice.get_or_init(|| Notice::Lead { followers });
        }
        turn.filter(|_| matches!(own.notice.get(), Some(Notice::Lead { .. })))
    }

    /// Gives up early if an earlier gatherer took `own`, since its word must then not be kept waiting.
    fn await_turn(&self, own: &Call<L>) -> Option<Counted<'_>> {
        /// About two launches. The next turn is usually this close, so the gatherer keeps its core.
        const SOON: Duration = Duration::from_micros(20);
        let mut poller = self.poller();
        loop {
            let turn = self.turn();
            let waited = poller.waited();
            if turn.is_some() || waited >= self.pace.patience || own.notice.get().is_some() {
                return turn;
            }
            if waited < SOON && cfg!(not(loom)) { std::hint::spin_loop() } else { poller.pause() }
        }
    }
}

/// The calls that wait for a leader. If it unwinds before it has told them, they fail.
struct Followers<'a, L>(&'a [Arc<Call<L>>]);

impl<L> Followers<'_, L> {
    /// Their queries lie one after another, from `first` on.
    fn tell(&self, launched: &Result<Arc<L>>, mut first: usize) {
        for call in self.0 {
            call.notice.get_or_init(|| Notice::Launched(launched.clone().map(|launched| (launched, first))));
            first += call.queries;
        }
    }
}

impl<L> Drop for Followers<'_, L> {
    fn drop(&mut self) {
        if self.0.iter().any(|call| call.notice.get().is_none()) {
            let message = "this search shared a launch with another, whose thread panicked";
            self.tell(&Err(Error::new(ErrorKind::Driver, Advice::Retry, message)), 0);
        }
    }
}
