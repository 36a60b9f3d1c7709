//! Carries one outcome from the thread that has it to the task or thread that waits for it.
//!
//! Waking a sleeping thread is slow. So of many that are answered together, the sender wakes a few, and each wakes two more.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::sync::{Lock, sleep_until};

struct State<T> {
    outcome: Option<T>,
    waker: Option<Waker>,
    /// For the receiver to wake.
    relays: [Option<Waker>; 2],
}

pub(crate) struct Sender<T> {
    state: Arc<Lock<State<T>>>,
    /// Its receiver is a thread that waits until it has the outcome, so it can be trusted with relays.
    is_awaited: bool,
}

/// Dropping it leaves the sender to go on.
pub(crate) struct Receiver<T>(Arc<Lock<State<T>>>);

/// If it `is_awaited`, the receiver must [`wait`](Receiver::wait).
pub(crate) fn channel<T>(is_awaited: bool) -> (Sender<T>, Receiver<T>) {
    let state = Arc::new(Lock::new(State { outcome: None, waker: None, relays: [None, None] }));
    (Sender { state: state.clone(), is_awaited }, Receiver(state))
}

impl<T> Sender<T> {
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.state) == 1
    }

    pub fn send(self, outcome: T) {
        self.leave(outcome, [None, None]).into_iter().for_each(Waker::wake);
    }

    /// Empties `replies`.
    pub fn send_all(replies: &mut Vec<(Self, T)>) {
        let threads = replies.iter().filter(|(sender, _)| sender.is_awaited).count();
        let mut sleepers = VecDeque::new();
        let mut done = 0;
        for (sender, outcome) in replies.drain(..) {
            if !sender.is_awaited {
                sender.send(outcome);
                continue;
            }
            // The tree grows from its leaves, which are the first half and one more.
            done += 1;
            let relays = [(); 2].map(|()| (2 * done > threads + 2).then(|| sleepers.pop_front()).flatten());
            sleepers.extend(sender.leave(outcome, relays));
        }
        sleepers.into_iter().for_each(Waker::wake);
    }

    /// Gives who must be woken, if the receiver has looked already.
    fn leave(self, outcome: T, relays: [Option<Waker>; 2]) -> Option<Waker> {
        let mut state = self.state.lock();
        (state.outcome, state.relays) = (Some(outcome), relays);
        state.waker.take()
    }
}

impl<T> Receiver<T> {
    pub fn poll(&self, waker: &Waker) -> Poll<T> {
        let mut state = self.0.lock();
        let Some(outcome) = state.outcome.take() else {
            let _earlier = state.waker.replace(waker.clone());
            drop(state);
            return Poll::Pending;
        };
        let relays = std::mem::take(&mut state.relays);
        drop(state);
        relays.into_iter().flatten().for_each(Waker::wake);
        Poll::Ready(outcome)
    }

    pub fn wait(self) -> T {
        sleep_until(|waker| self.poll(waker))
    }
}
