//! The threads that serve the indexes of one device, in one process.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;

use super::call::SmallCall;
use super::dispatcher::dispatch;
use super::workers::Workers;
use crate::types::Error;
use crate::util::sync::AtomicU64;
use crate::util::{Crew, generation};

/// A thread that has slept for this long ends.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Staff {
    dispatcher: Arc<Crew<SmallCall>>,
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
        let workers = Workers::new(PATIENCE);
        let helpers = workers.clone();
        let dispatcher = Crew::new(1, PATIENCE, move |crew| dispatch(crew, &helpers));
        Self { dispatcher, workers, callers: AtomicU64::new(0) }
    }

    pub fn dispatch(&self, call: SmallCall) {
        if let Err((call, cause)) = self.dispatcher.submit(call) {
            call.fail(Error::io("start a thread", cause));
        }
    }

    #[cfg(all(test, not(loom)))]
    pub fn waiting(&self) -> usize {
        self.dispatcher.waiting()
    }
}

impl Drop for Staff {
    fn drop(&mut self) {
        self.dispatcher.dismiss();
        self.workers.dismiss();
    }
}
