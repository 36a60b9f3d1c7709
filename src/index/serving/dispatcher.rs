//! The thread that launches a GPU's small calls together, and answers each as soon as its own walks have ended.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::call::{Letter, SmallCall};
use super::workers::Workers;
use crate::cuda::{SharedLaunch, WATCH_TIME};
use crate::index::pools::in_live_pool;
use crate::types::{Neighbors, Result, Rows};
use crate::util::Crew;
use crate::util::reply::Sender;

/// With this many launches under way, calls wait, and so gather into larger ones.
const MOST_FLIGHTS: usize = 16;

/// A call looks among this many of the newest groups for its own kind.
const OPEN_GROUPS: usize = 32;

/// It stays awake this long after its last answer, since those callers tend to come back.
const LINGER: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_micros(200) };

/// Calls that can share a launch, with the number of their queries.
struct Group(Vec<SmallCall>, usize);

struct Flight {
    /// Dropped first, which waits for it while the calls keep what it reads.
    launch: SharedLaunch,
    /// Each with its first query's place in the launch.
    unanswered: Vec<(usize, SmallCall)>,
    /// Each with those of its queries that gave up.
    given_up: Vec<(SmallCall, Vec<usize>)>,
    since: Instant,
}

#[derive(Default)]
struct Dispatcher {
    arrived: VecDeque<SmallCall>,
    groups: VecDeque<Group>,
    flights: VecDeque<Flight>,
    letters: Vec<Letter>,
}

pub(super) fn dispatch(crew: &Crew<SmallCall>, workers: &Workers) {
    let mut dispatcher = Dispatcher::default();
    while let Some(call) = crew.wait() {
        dispatcher.join(call);
        let mut last_busy = Instant::now();
        loop {
            // A panic drops the calls that were in hand, which tells them. The others go on.
            drop(catch_unwind(AssertUnwindSafe(|| dispatcher.turn(crew, workers))));
            if !(dispatcher.groups.is_empty()
                && dispatcher.flights.is_empty()
                && dispatcher.letters.is_empty())
            {
                last_busy = Instant::now();
            } else if last_busy.elapsed() >= LINGER {
                break;
            }
            std::hint::spin_loop();
        }
    }
}

impl Dispatcher {
    fn turn(&mut self, crew: &Crew<SmallCall>, workers: &Workers) {
        crew.take_all(&mut self.arrived);
        while let Some(call) = self.arrived.pop_front() {
            self.join(call);
        }
        while self.flights.len() < MOST_FLIGHTS
            && let Some(Group(calls, _)) = self.groups.pop_front()
        {
            self.flights.extend(Flight::launch(calls));
        }
        for at in 0..self.flights.len() {
            let mut flight = self.flights.pop_front().expect("they were counted");
            // Only the driver can tell slow work from a fault, and it lets this thread sleep.
            if at == 0 && flight.since.elapsed() >= WATCH_TIME {
                if let Err(error) = flight.launch.wait() {
                    flight.fail(&error);
                    continue;
                }
                flight.collect(&mut self.letters, |_, _| true);
            }
            flight.collect(&mut self.letters, |launch, queries| launch.is_answered(queries));
            match flight.unanswered.is_empty() {
                true => flight.finish(workers),
                false => self.flights.push_back(flight),
            }
        }
        Sender::send_all(&mut self.letters);
    }

    fn join(&mut self, call: SmallCall) {
        let has_room = |group: &&mut Group| group.1 + call.len() <= call.room && group.0[0].can_join(&call);
        match self.groups.iter_mut().rev().take(OPEN_GROUPS).find(has_room) {
            Some(Group(calls, queries)) => {
                *queries += call.len();
                calls.push(call);
            }
            None => {
                let queries = call.len();
                self.groups.push_back(Group(vec![call], queries));
            }
        }
    }
}

impl Flight {
    fn launch(mut calls: Vec<SmallCall>) -> Option<Self> {
        calls.retain(|call| !call.call.is_cancelled());
        let first = calls.first()?;
        let queries = calls.iter().map(|call| call.call.queries.view().bytes());
        let element = first.call.queries.view().element();
        match first.searcher().launch_shared(queries, element, &first.call.request, &first.selection) {
            Ok(launch) => {
                let mut end = 0;
                let place = |call: SmallCall| {
                    end += call.len();
                    (end - call.len(), call)
                };
                let unanswered = calls.into_iter().map(place).collect();
                Some(Self { launch, unanswered, given_up: Vec::new(), since: Instant::now() })
            }
            Err(error) => {
                calls.into_iter().for_each(|call| call.fail(error.clone()));
                None
            }
        }
    }

    fn collect(
        &mut self,
        letters: &mut Vec<Letter>,
        has_ended: impl Fn(&SharedLaunch, std::ops::Range<usize>) -> bool,
    ) {
        let mut at = 0;
        while let Some((first, call)) = self.unanswered.get(at) {
            if !has_ended(&self.launch, *first..first + call.len()) {
                at += 1;
                continue;
            }
            let (first, mut call) = self.unanswered.swap_remove(at);
            match self.launch.collect(first, &mut call.found) {
                left if left.is_empty() => letters.push(call.answered()),
                left => self.given_up.push((call, left)),
            }
        }
    }

    fn fail(self, error: &crate::types::Error) {
        drop(self.launch);
        let calls = self.unanswered.into_iter().map(|(_, call)| call);
        calls
            .chain(self.given_up.into_iter().map(|(call, _)| call))
            .for_each(|call| call.fail(error.clone()));
    }

    /// The queries that gave up share a scan.
    fn finish(self, workers: &Workers) {
        let Self { launch, given_up, .. } = self;
        drop(launch);
        if given_up.is_empty() {
            return;
        }
        workers.run(move |has_thread| match has_thread.and_then(|()| in_live_pool(|| scan(&given_up))) {
            Ok(found) => {
                let mut places = 0..;
                let mut letters = Vec::from_iter(given_up.into_iter().map(|(mut call, left)| {
                    for (query, from) in left.into_iter().zip(&mut places) {
                        call.found.fill(query, found.pairs(from), found.scanned[from]);
                    }
                    call.answered()
                }));
                Sender::send_all(&mut letters);
            }
            Err(error) => given_up.into_iter().for_each(|(call, _)| call.fail(error.clone())),
        });
    }
}

fn scan(given_up: &[(SmallCall, Vec<usize>)]) -> Result<Neighbors> {
    let first = &given_up[0].0;
    let mut queries = Rows::none(first.call.queries.view().row_type());
    for (call, left) in given_up {
        left.iter()
            .try_for_each(|&query| queries.extend(call.call.queries.view().slice(query..query + 1)))?;
    }
    first.searcher().search_in_rounds(queries.view(), &first.call.request, &first.selection, true)
}
