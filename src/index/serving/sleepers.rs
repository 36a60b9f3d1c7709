//! The threads whose answers have come, and that are yet to be woken.
//!
//! Waking one takes microseconds, so each caller that passes wakes a few. The dispatcher wakes the rest before it rests.

use std::task::Waker;

use crate::util::sync::SegQueue;

pub(super) struct Sleepers(SegQueue<Waker>);

impl Sleepers {
    pub fn new() -> Self {
        Self(SegQueue::new())
    }

    pub fn add(&self, wakers: impl Iterator<Item = Waker>) {
        wakers.for_each(|waker| self.0.push(waker));
    }

    /// Says whether there may be more.
    pub fn wake(&self, most: usize) -> bool {
        (0..most).all(|_| self.0.pop().map(Waker::wake).is_some())
    }
}
