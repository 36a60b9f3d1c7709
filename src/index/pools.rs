//! Keeps writes off the caller's rayon threads.
//!
//! A rayon thread that waits runs other jobs meanwhile. If it held an index's write lock and took up another
//! write, it would wait for itself. And a write could starve while all of the pool waited for its lock.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::types::{Error, Result};

/// With the process that started it: a forked child has none of its threads. It is held only for a moment.
static POOL: parking_lot::Mutex<Option<(u32, Arc<ThreadPool>)>> = parking_lot::Mutex::new(None);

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
pub(crate) fn in_own_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if cfg!(loom) { work() } else { pool()?.install(work) }
}

fn pool() -> Result<Arc<ThreadPool>> {
    let mut kept = POOL.lock();
    let process = std::process::id();
    if let Some((_, pool)) = kept.as_ref().filter(|(owner, _)| *owner == process) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().thread_name(|_| "warpwalk-write".into()).build();
    let pool = Arc::new(pool.map_err(|cause| no_thread(std::io::Error::other(cause)))?);
    std::mem::forget(kept.replace((process, pool.clone())));
    Ok(pool)
}

fn no_thread(cause: std::io::Error) -> Error {
    Error::io("start a thread for a write", cause)
}
