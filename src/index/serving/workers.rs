//! The threads that run searches which may block. They are not rayon's: one of those that waited for a part of its
//! search would take up the next on the same stack, and so on through the queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use crate::types::{Error, Result};
use crate::util::Crew;

/// They mostly wait, for a GPU or for rayon, so a small host has more than it has cores.
const FEWEST: usize = 4;

type Job = Box<dyn FnOnce(Result<()>) + Send>;

#[derive(Clone)]
pub(super) struct Workers(Arc<Crew<Job>>);

impl Workers {
    pub fn new(patience: Duration) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Crew::new(cores.max(FEWEST), patience, |crew: &Crew<Job>| {
            while let Some(job) = crew.wait() {
                // The panic has been printed, and its caller told.
                drop(catch_unwind(AssertUnwindSafe(|| job(Ok(())))));
            }
        }))
    }

    /// If there is no thread for it, `job` runs here and is given the error, for its caller.
    pub fn run(&self, job: impl FnOnce(Result<()>) + Send + 'static) {
        if let Err((job, cause)) = self.0.submit(Box::new(job)) {
            job(Err(Error::io("start a thread", cause)));
        }
    }

    pub fn dismiss(&self) {
        self.0.dismiss();
    }
}
