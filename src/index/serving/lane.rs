//! Where small calls wait for the dispatcher. While it is busy they gather there in bundles, so the further it falls
//! behind, the less each call costs it.

use std::ops::DerefMut;
use std::sync::Arc;
// Any lane will do, so loom has nothing to model in the choice.
use std::sync::atomic::{AtomicUsize, Ordering};

use super::bundle::Bundle;
use crate::util::sync::Lock;

/// With more, callers would meet less often at a lock, but in smaller bundles.
const LANES: usize = 4;

/// Each has cache lines of its own.
#[repr(align(128))]
pub(super) struct Lane(pub Lock<Vec<Bundle>>);

pub(super) struct Lanes(pub Vec<Arc<Lane>>);

impl Lanes {
    pub fn new() -> Self {
        Self((0..LANES).map(|_| Arc::new(Lane(Lock::new(Vec::new())))).collect())
    }

    /// This thread's own lane, or else any that is free. A thread that lost its core in one would hold up a crowd.
    pub fn enter(&self) -> (&Arc<Lane>, impl DerefMut<Target = Vec<Bundle>>) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let (others, from_own) = self.0.split_at(NUMBER.with(|number| number % self.0.len()));
        let free = from_own.iter().chain(others).find_map(|lane| Some((lane, lane.0.try_lock()?)));
        free.unwrap_or_else(|| (&from_own[0], from_own[0].0.lock()))
    }
}
