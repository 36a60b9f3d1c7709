//! Where some callers leave their queries, and fetch their answers.
//!
//! The callers allocate all of it, and the last of them frees it. A thread that took memory from many others, or gave
//! them its own, would spend most of its time on the allocator's locks.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::types::{Advice, Error, ErrorKind, Neighbors, Result, Rows, Vectors};
use crate::util::sync::{Lock, sleep_until};

/// Where two calls meet, more tend to come.
const LEAST_ROOM: usize = 16;

struct Sheet {
    seats: Vec<Seat>,
    /// Those of small calls, in the order of their seats.
    queries: Option<Rows>,
    found: Option<Neighbors>,
}

struct Seat {
    queries: Range<usize>,
    state: State,
}

enum State {
    /// With who must be woken, if the caller has looked already.
    Waiting(Option<Waker>),
    Told(Result<()>),
    Left,
}

/// The side that answers. Each caller is always told something: an error, if this is dropped.
pub(super) struct Board {
    sheet: Arc<Lock<Sheet>>,
    untold: usize,
}

/// One caller's side. Dropping it leaves the others to go on.
pub(crate) struct Reply {
    /// Until it has had the outcome.
    sheet: Option<Arc<Lock<Sheet>>>,
    seat: usize,
}

impl Board {
    /// With a first caller, who has that many `queries`.
    pub fn new(queries: usize) -> (Self, Reply) {
        let seats = vec![Seat { queries: 0..queries, state: State::Waiting(None) }];
        let sheet = Arc::new(Lock::new(Sheet { seats, queries: None, found: None }));
        (Self { sheet: sheet.clone(), untold: 1 }, Reply { sheet: Some(sheet), seat: 0 })
    }

    /// Gives the first caller its `queries`, and the room for their answers. Then others can join.
    pub fn open(&self, queries: Rows, found: Neighbors) {
        let mut sheet = self.sheet.lock();
        (sheet.queries, sheet.found) = (Some(queries), Some(found));
    }

    pub fn join(&mut self, queries: Vectors<'_>) -> Result<Reply> {
        let Sheet { seats, queries: Some(all), found: Some(found) } = &mut *self.sheet.lock() else {
            unreachable!("only an open board is in a lane")
        };
        let own = all.view().len()..all.view().len() + queries.len();
        let room = own.end.next_power_of_two().max(LEAST_ROOM);
        all.reserve(room).and_then(|()| all.extend(queries))?;
        found.grow(room);
        seats.reserve(room - seats.len());
        seats.push(Seat { queries: own, state: State::Waiting(None) });
        self.untold += 1;
        Ok(Reply { sheet: Some(self.sheet.clone()), seat: seats.len() - 1 })
    }

    /// Whether any caller is yet to be told.
    pub fn is_awaited(&self) -> bool {
        self.sheet.lock().seats.iter().any(|seat| matches!(seat.state, State::Waiting(_)))
    }

    /// Shows each seat whose caller has not cancelled: its number, where its answers start, and its queries.
    pub fn read(&self, mut each: impl FnMut(usize, usize, Vectors<'_>) -> Result<()>) -> Result<()> {
        let sheet = self.sheet.lock();
        let all = sheet.queries.as_ref().expect("it is open").view();
        let mut awaited =
            sheet.seats.iter().enumerate().filter(|(_, seat)| !matches!(seat.state, State::Left));
        awaited.try_for_each(|(at, seat)| each(at, seat.queries.start, all.slice(seat.queries.clone())))
    }

    /// Lets `write` fill in answers, for callers that are yet to be told.
    pub fn write(&self, write: impl FnOnce(&mut Neighbors)) {
        write(self.sheet.lock().found.as_mut().expect("it is open"));
    }

    /// The answers of those `seats` are written. Adds who must be woken to `wakers`.
    pub fn tell(&mut self, seats: impl Iterator<Item = usize>, wakers: &mut Vec<Waker>) {
        let mut sheet = self.sheet.lock();
        for seat in seats {
            wakers.extend(sheet.seats[seat].tell(Ok(())));
            self.untold -= 1;
        }
    }

    /// Tells all who are left. If it is not an error, the `outcome` has the answers to all queries.
    pub fn close(&mut self, outcome: Result<Neighbors>) {
        let mut sheet = self.sheet.lock();
        let outcome = outcome.map(|found| sheet.found = Some(found));
        let wakers = Vec::from_iter(sheet.seats.iter_mut().filter_map(|seat| seat.tell(outcome.clone())));
        drop(sheet);
        self.untold = 0;
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        if self.untold > 0 && self.is_awaited() {
            let message = "the thread that served this search panicked";
            self.close(Err(Error::new(ErrorKind::Driver, Advice::Retry, message)));
        }
    }
}

impl Seat {
    fn tell(&mut self, outcome: Result<()>) -> Option<Waker> {
        let State::Waiting(waker) = &mut self.state else { return None };
        let waker = waker.take();
        self.state = State::Told(outcome);
        waker
    }
}

impl Reply {
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<Neighbors>> {
        let Some(mut sheet) = self.sheet.as_ref().map(|sheet| sheet.lock()) else { return Poll::Pending };
        let Sheet { seats, found, .. } = &mut *sheet;
        let earlier = std::mem::replace(&mut seats[self.seat].state, State::Left);
        let State::Told(outcome) = earlier else {
            seats[self.seat].state = State::Waiting(Some(waker.clone()));
            // An earlier waker may run any code as it is dropped.
            drop(sheet);
            return Poll::Pending;
        };
        let own = outcome.map(|()| match &seats[..] {
            [_] => found.take(),
            _ => found.as_ref().map(|found| found.part(seats[self.seat].queries.clone())),
        });
        drop(sheet);
        self.sheet = None;
        Poll::Ready(own.map(|own| own.expect("answers are written before they are told")))
    }

    pub fn wait(mut self) -> Result<Neighbors> {
        sleep_until(|waker| self.poll(waker))
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        let leave = |sheet: Arc<Lock<Sheet>>| {
            std::mem::replace(&mut sheet.lock().seats[self.seat].state, State::Left)
        };
        let _earlier = self.sheet.take().map(leave);
    }
}
