//! Notices that this process is a child, forked after CUDA started.

// These are process-wide and set from a fork handler, so they stay outside the loom shim.
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::types::{Advice, Error, ErrorKind, Result};

pub(crate) const REMEDY: &str = "start child processes with spawn instead of fork";

static FORKED: AtomicBool = AtomicBool::new(false);

/// Marks every child forked from now on. A flag spares each search the system call of a pid check.
pub(crate) fn watch() {
    extern "C" fn mark() {
        FORKED.store(true, Ordering::Relaxed);
    }
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(mark)) };
    });
}

/// Call this before any lock or driver call: in a child, the threads that held them are gone.
#[track_caller]
pub(crate) fn check() -> Result<()> {
    if !FORKED.load(Ordering::Relaxed) {
        return Ok(());
    }
    let message = format!("this process was forked after CUDA started, so it cannot use a GPU; {REMEDY}");
    Err(Error::new(ErrorKind::Forked, Advice::RetireDevice, message))
}
