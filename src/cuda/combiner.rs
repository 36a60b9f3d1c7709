//! Lets small searches from many threads share launches, which the driver makes one at a time.
//! It takes no lock.
//!
//! 1. A call that finds nobody waiting and a turn free launches alone.
//! 2. Any other call joins the queue, and then tries to become the gatherer. If there is one, it sleeps.
//! 3. The gatherer waits for a turn, resigns, and only then empties the queue. So every sleeper is
//!    taken by some gatherer. One that has waited too long goes on without a turn.
//! 4. It sorts the calls into launches, leads its own, and wakes a member of each other one to lead it.
//! 5. A leader answers its followers however it leaves.

use std::iter::once;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Advice, Error, ErrorKind, Result};
use crate::neighbors::Neighbors;
use crate::plan::Request;
use crate::sync::{AtomicU64, OnceLock, Ordering, Poller, SegQueue};
use crate::vectors::{ElementType, Vectors};

/// When a call must wait for a turn, and for how long.
pub(super) struct Pace {
    /// Threads that may be launching at once. More would only queue on the driver's lock.
    pub launchers: u64,
    /// Launches that may be unfinished at once.
    pub flights: u64,
    /// How long the gatherer keeps its core. A turn comes free within one search, while a core that is
    /// yielded to other work may not come back for milliseconds.
    pub spinning: Duration,
    /// How long the gatherer waits for a turn before it goes without one.
    pub patience: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        // A leader spins while it waits, so a flight takes a core. The others gather the next launches.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            launchers: 1,
            flights: (cores as u64 / 2).clamp(1, 8),
            spinning: Duration::from_micros(if cores > 1 { 200 } else { 0 }),
            patience: Duration::from_millis(2),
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

struct Call {
    kind: (Request, ElementType),
    /// The most queries in a launch of this kind.
    room: usize,
    queries: usize,
    bytes: Box<[u8]>,
    word: OnceLock<Word>,
}

/// What a waiting call is told, once.
enum Word {
    Lead { followers: Vec<Arc<Call>> },
    Answer(Result<Neighbors>),
}

pub(super) struct Combiner {
    pace: Pace,
    launchers: AtomicU64,
    flights: AtomicU64,
    /// 1 while there is a gatherer. Only ever swapped, so that resigning sees every call that relied on it.
    gathering: AtomicU64,
    queue: SegQueue<Arc<Call>>,
}

impl Combiner {
    pub fn new(pace: Pace) -> Self {
        let [launchers, flights, gathering] = [0; 3].map(AtomicU64::new);
        Self { pace, launchers, flights, gathering, queue: SegQueue::new() }
    }

    pub fn waiting(&self) -> u64 {
        self.queue.len() as u64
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
        let (kind, bytes) = ((*request, queries.element()), queries.bytes().into());
        let call = Arc::new(Call { kind, room, queries: queries.len(), bytes, word: OnceLock::new() });
        self.queue.push(call.clone());
        let turn = if self.gathering.swap(1, Ordering::AcqRel) == 0 { self.gather(&call) } else { None };
        let followers = match call.word.wait() {
            Word::Answer(answer) => return answer.clone(),
            Word::Lead { followers } => Followers(followers),
        };

        let flight = Counted::new(&self.flights);
        let calls: Vec<&[u8]> = once(&call).chain(followers.0).map(|call| &*call.bytes).collect();
        let outcome = run(&calls, turn.unwrap_or_else(|| Counted::new(&self.launchers)));
        drop(flight);
        let mut end = 0;
        let mut next_answer = |call: &Call| {
            end += call.queries;
            outcome.as_ref().map(|found| found.part(end - call.queries..end)).map_err(Error::clone)
        };
        let own = next_answer(&call);
        followers.tell(next_answer);
        own
    }

    fn turn(&self) -> Option<Counted<'_>> {
        if self.flights.load(Ordering::Relaxed) >= self.pace.flights {
            return None;
        }
        Counted::below(&self.launchers, self.pace.launchers)
    }

    /// Gives every queued call a leader. Returns a turn only if there is a launch for `own` to lead.
    fn gather(&self, own: &Arc<Call>) -> Option<Counted<'_>> {
        let turn = self.await_turn(own);
        self.gathering.swap(0, Ordering::AcqRel);
        let mut launches: Vec<(usize, Vec<Arc<Call>>)> = Vec::new();
        // Calls that come later find a new gatherer, so this one need not keep up with them.
        for call in (0..self.queue.len()).map_while(|_| self.queue.pop()) {
            let fits = |(queries, calls): &&mut (usize, Vec<Arc<Call>>)| {
                calls[0].kind == call.kind && queries + call.queries <= call.room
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
            // This thread is awake, so it leads where it can.
            let leader = followers.iter().position(|call| Arc::ptr_eq(call, own)).unwrap_or(0);
            followers.swap_remove(leader).word.get_or_init(|| Word::Lead { followers });
        }
        turn.filter(|_| matches!(own.word.get(), Some(Word::Lead { .. })))
    }

    /// Gives up early if an earlier gatherer took `own`, since its word must then not be kept waiting.
    fn await_turn(&self, own: &Call) -> Option<Counted<'_>> {
        let mut poller = Poller::start();
        loop {
            let (turn, waited) = (self.turn(), poller.waited());
            if turn.is_some() || waited >= self.pace.patience || own.word.get().is_some() {
                return turn;
            }
            if waited < self.pace.spinning { std::hint::spin_loop() } else { poller.pause() }
        }
    }
}

/// The calls that wait for a leader. If it unwinds before it has told them, they fail.
struct Followers<'a>(&'a [Arc<Call>]);

impl Followers<'_> {
    fn tell(&self, mut answer: impl FnMut(&Call) -> Result<Neighbors>) {
        for call in self.0 {
            call.word.get_or_init(|| Word::Answer(answer(call)));
        }
    }
}

impl Drop for Followers<'_> {
    fn drop(&mut self) {
        let message = "this search shared a launch with another, whose thread panicked";
        self.tell(|_| Err(Error::new(ErrorKind::Driver, Advice::Retry, message)));
    }
}
