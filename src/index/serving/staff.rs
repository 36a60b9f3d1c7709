//! The threads that serve the indexes of one device, in one process.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;

use super::board::Reply;
use super::bundle::Bundle;
use super::dispatcher::dispatch;
use super::lane::{Lane, Lanes};
use super::sleepers::Sleepers;
use super::workers::Workers;
use crate::types::{Error, Neighbors, Result, Vectors};
use crate::util::sync::AtomicU64;
use crate::util::{Crew, generation};

/// A thread that has slept for this long ends.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many others a caller wakes before it sleeps, and again after.
const WAKES: usize = 2;

pub(super) struct Staff {
    lanes: Lanes,
    /// It is given each lane as that gets its first call.
    dispatcher: Arc<Crew<Arc<Lane>>>,
    sleepers: Arc<Sleepers>,
    pub workers: Workers,
    /// The threads that are in a small blocking call.
    pub callers: AtomicU64,
}

impl Staff {
    /// That of a `device`, which is named by any number that no other has meanwhile.
    pub fn of(device: usize) -> Arc<Self> {
        type Entry = ((u64, usize), Weak<Staff>);
        static ALL: ArcSwapOption<Vec<Entry>> = ArcSwapOption::const_empty();
        let key = (generation(), device);
        let mut staff = None;
        ALL.rcu(|all| {
            let mut all = Vec::from_iter(
                all.iter().flat_map(|all| all.iter()).filter(|entry| entry.1.strong_count() > 0).cloned(),
            );
            let found = all.iter().filter(|entry| entry.0 == key).find_map(|entry| entry.1.upgrade());
            staff = Some(found.unwrap_or_else(|| {
                let new = Arc::new(Self::new());
                all.push((key, Arc::downgrade(&new)));
                new
            }));
            Some(Arc::new(all))
        });
        staff.expect("the update ran")
    }

    fn new() -> Self {
        let (workers, sleepers) = (Workers::new(PATIENCE), Arc::new(Sleepers::new()));
        let (own_workers, own_sleepers) = (workers.clone(), sleepers.clone());
        let dispatcher = Crew::new(1, PATIENCE, move |crew| dispatch(crew, &own_workers, &own_sleepers));
        Self { lanes: Lanes::new(), dispatcher, sleepers, workers, callers: AtomicU64::new(0) }
    }

    /// Adds a call to the newest bundle of a lane, if there is one that `suits` it.
    pub fn join(&self, queries: Vectors<'_>, suits: impl FnOnce(&Bundle) -> bool) -> Option<Result<Reply>> {
        let (_, mut bundles) = self.lanes.enter();
        bundles.last_mut().filter(|last| suits(last)).map(|last| last.join(queries))
    }

    pub fn queue(&self, bundle: Bundle) {
        let (lane, mut bundles) = self.lanes.enter();
        bundles.push(bundle);
        let is_first = bundles.len() == 1;
        drop(bundles);
        if is_first && let Err((lane, cause)) = self.dispatcher.submit(lane.clone()) {
            let error = Error::io("start a thread", cause);
            let bundles = std::mem::take(&mut *lane.0.lock());
            bundles.into_iter().for_each(|bundle| bundle.fail(&error));
        }
    }

    /// Sleeps, and before and after that wakes others.
    pub fn wait_for(&self, reply: Reply) -> Result<Neighbors> {
        self.sleepers.wake(WAKES);
        let answer = reply.wait();
        self.sleepers.wake(WAKES);
        answer
    }

    #[cfg(all(test, not(loom)))]
    pub fn waiting(&self) -> usize {
        let in_lane = |lane: &Arc<Lane>| lane.0.lock().iter().map(|bundle| bundle.len).sum::<usize>();
        self.lanes.0.iter().map(in_lane).sum()
    }
}

impl Drop for Staff {
    fn drop(&mut self) {
        self.dispatcher.dismiss();
        self.workers.dismiss();
    }
}
