//! Which of rayon's pools a call runs in.
//!
//! Writes keep off the caller's. A rayon thread that waits runs other jobs meanwhile. If it held an index's write lock
//! and took up another write, it would wait for itself. And a write could starve while all of the pool waited for
//! its lock.
//!
//! A forked child keeps off the global pool, which may have started in its parent and has no threads here.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::types::{Error, Result};
use crate::util::{PerProcess, generation};

static FOR_WRITES: PerProcess<ThreadPool> = PerProcess::empty();
static FOR_A_CHILD: PerProcess<ThreadPool> = PerProcess::empty();

/// Runs `work` where rayon has threads. Every call that may use rayon comes through here, or [`in_writers_pool`].
pub(crate) fn in_live_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if generation() == 0 || rayon::current_thread_index().is_some() {
        return work();
    }
    FOR_A_CHILD.get_or_try(|| start("warpwalk-child"))?.install(work)
}

/// Runs `work`, which may wait for a lock, on a thread that is in no pool.
pub(crate) fn outside_pools<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if rayon::current_thread_index().is_none() {
        return work();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work).map_err(no_thread)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Runs `work` in a pool whose jobs never wait for a write lock.
pub(crate) fn in_writers_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if cfg!(loom) { work() } else { FOR_WRITES.get_or_try(|| start("warpwalk-write"))?.install(work) }
}

fn start(name: &'static str) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().thread_name(|_| name.into()).build();
    pool.map_err(|cause| no_thread(std::io::Error::other(cause)))
}

fn no_thread(cause: std::io::Error) -> Error {
    Error::io("start a thread", cause)
}
