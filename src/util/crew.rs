//! A queue of jobs, with threads that come when there is work and leave when there has been none for a while.
//!
//! A job that was accepted is always taken: a thread sleeps or leaves only under the lock, with the queue empty.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::sync::{AtomicU64, Condvar, Lock, Ordering, spawn};

pub(crate) struct Crew<T> {
    state: Lock<State<T>>,
    has_work: Condvar,
    /// The length of the queue, for a look without the lock.
    waiting: AtomicU64,
    most_threads: usize,
    /// What each thread does. It ends only once [`wait`](Self::wait) has let it go.
    work: Box<Work<T>>,
}

type Work<T> = dyn Fn(&Crew<T>) + Send + Sync;

struct State<T> {
    jobs: VecDeque<T>,
    threads: usize,
    asleep: usize,
    /// How long a thread sleeps before it leaves.
    patience: Duration,
}

impl<T: Send + 'static> Crew<T> {
    pub fn new(
        most_threads: usize,
        patience: Duration,
        work: impl Fn(&Self) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let state = Lock::new(State { jobs: VecDeque::new(), threads: 0, asleep: 0, patience });
        Arc::new(Self {
            state,
            has_work: Condvar::new(),
            waiting: AtomicU64::new(0),
            most_threads,
            work: Box::new(work),
        })
    }

    /// Gives the job back if there is no thread, and none can be started.
    pub fn submit(self: &Arc<Self>, job: T) -> Result<(), (T, std::io::Error)> {
        let mut state = self.state.lock();
        // Each job that is queued has woken a sleeper already, if there was one.
        let has_sleeper = state.jobs.len() < state.asleep;
        if !has_sleeper && state.threads < self.most_threads {
            let crew = self.clone();
            match spawn(move || (crew.work)(&crew)) {
                Ok(_) => state.threads += 1,
                Err(cause) if state.threads == 0 => return Err((job, cause)),
                Err(_) => {}
            }
        }
        state.jobs.push_back(job);
        self.waiting.store(state.jobs.len() as u64, Ordering::Relaxed);
        drop(state);
        if has_sleeper {
            self.has_work.notify_one();
        }
        Ok(())
    }

    /// Moves all jobs to `taken`. It never sleeps, and may miss the newest.
    pub fn take_all(&self, taken: &mut VecDeque<T>) {
        if self.waiting.load(Ordering::Relaxed) > 0 {
            let mut state = self.state.lock();
            taken.append(&mut state.jobs);
            self.waiting.store(0, Ordering::Relaxed);
        }
    }

    /// Sleeps until there is a job. Without one, the thread must end.
    pub fn wait(&self) -> Option<T> {
        let mut state = self.state.lock();
        let mut is_patient = true;
        while state.jobs.is_empty() && is_patient && !state.patience.is_zero() {
            state.asleep += 1;
            let patience = state.patience;
            (state, is_patient) = self.has_work.wait_for(state, patience);
            state.asleep -= 1;
        }
        let job = state.jobs.pop_front();
        state.threads -= usize::from(job.is_none());
        self.waiting.store(state.jobs.len() as u64, Ordering::Relaxed);
        job
    }

    /// From now on, threads leave as soon as there is no job.
    pub fn dismiss(&self) {
        self.state.lock().patience = Duration::ZERO;
        self.has_work.notify_all();
    }
}
