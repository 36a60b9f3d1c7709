//! The thread that launches a GPU's small calls together, and answers each as soon as its own walks have ended.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bundle::Bundle;
use super::flight::{Answered, Flight};
use super::lane::Lane;
use super::sleepers::Sleepers;
use super::workers::Workers;
use crate::util::Crew;

/// With this many launches under way, calls wait, and so gather into larger ones.
const MOST_FLIGHTS: usize = 16;

/// A bundle looks among this many of the newest groups for its own kind.
const OPEN_GROUPS: usize = 32;

/// More would hold up the next launch.
const WAKES_A_TURN: usize = 2;

/// It stays awake this long after its last answer, since those callers tend to come back.
const LINGER: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_micros(200) };

/// Bundles that can share a launch, with the number of their queries.
struct Group(Vec<Bundle>, usize);

#[derive(Default)]
struct Dispatcher {
    /// Those that have calls.
    lanes: VecDeque<Arc<Lane>>,
    groups: VecDeque<Group>,
    flights: VecDeque<Flight>,
    answered: Answered,
    /// Empty. It changes places with a lane's, so that each keeps its memory.
    arrived: Vec<Bundle>,
}

pub(super) fn dispatch(crew: &Crew<Arc<Lane>>, workers: &Workers, sleepers: &Sleepers) {
    let mut dispatcher = Dispatcher::default();
    while let Some(lane) = crew.wait() {
        dispatcher.lanes.push_back(lane);
        let mut last_busy = Instant::now();
        loop {
            // A panic drops the calls that were in hand, which tells them. The others go on.
            drop(catch_unwind(AssertUnwindSafe(|| dispatcher.turn(crew, workers, sleepers))));
            dispatcher.answered.tasks.drain(..).for_each(|task| drop(catch_unwind(|| task.wake())));
            sleepers.add(dispatcher.answered.threads.drain(..));
            if sleepers.wake(WAKES_A_TURN) || dispatcher.has_work() {
                last_busy = Instant::now();
            } else if last_busy.elapsed() >= LINGER {
                break;
            }
            std::hint::spin_loop();
        }
    }
}

impl Dispatcher {
    fn has_work(&self) -> bool {
        !(self.groups.is_empty() && self.flights.is_empty() && self.lanes.is_empty())
    }

    fn turn(&mut self, crew: &Crew<Arc<Lane>>, workers: &Workers, sleepers: &Sleepers) {
        if self.flights.len() < MOST_FLIGHTS {
            crew.take_all(&mut self.lanes);
        }
        for _ in 0..self.lanes.len() {
            let lane = self.lanes.pop_front().expect("they were counted");
            if !self.empty(&lane) {
                self.lanes.push_back(lane);
            }
        }
        while self.flights.len() < MOST_FLIGHTS
            && let Some(Group(bundles, _)) = self.groups.pop_front()
        {
            self.flights.extend(Flight::launch(bundles));
        }
        for at in 0..self.flights.len() {
            let flight = self.flights.pop_front().expect("they were counted");
            let waits = at == 0 && flight.is_overdue();
            if waits {
                sleepers.wake(usize::MAX);
            }
            self.flights.extend(flight.collect(waits, &mut self.answered, workers));
        }
    }

    /// With flights to watch, it does not wait for a caller who is in the `lane`, and says so.
    fn empty(&mut self, Lane(lane): &Lane) -> bool {
        let bundles = if self.flights.is_empty() { Some(lane.lock()) } else { lane.try_lock() };
        let is_emptied =
            bundles.map(|mut bundles| std::mem::swap(&mut *bundles, &mut self.arrived)).is_some();
        for bundle in self.arrived.drain(..) {
            let len = bundle.len;
            let has_room = |Group(bundles, queries): &&mut Group| {
                queries + len <= bundle.room && bundles[0].may_share_a_launch(&bundle)
            };
            match self.groups.iter_mut().rev().take(OPEN_GROUPS).find(has_room) {
                Some(Group(bundles, queries)) => {
                    *queries += len;
                    bundles.push(bundle);
                }
                None => self.groups.push_back(Group(vec![bundle], len)),
            }
        }
        is_emptied
    }
}
