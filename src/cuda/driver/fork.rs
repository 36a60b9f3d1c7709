//! Notices that this process is a child, forked after CUDA started.

// It is process-wide, so it stays outside the loom shim.
use std::sync::atomic::{AtomicU64, Ordering};

use crate::types::{Advice, Error, ErrorKind, Result};
use crate::util::generation;

pub(crate) const REMEDY: &str = "start child processes with spawn instead of fork";

/// The generation of the process that started CUDA.
static STARTED_IN: AtomicU64 = AtomicU64::new(u64::MAX);

/// Marks every child forked from now on.
pub(crate) fn watch() {
    STARTED_IN.store(generation(), Ordering::Relaxed);
}

/// Whether the kernel marks this process as forked, with no `exec` since. Then another library may have started CUDA
/// in its parent.
pub(crate) fn is_child() -> bool {
    /// In the ninth field of the file, as `proc_pid_stat(5)` has it. The second ends with the last bracket.
    const PF_FORKNOEXEC: u32 = 0x40;
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let flags = stat.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(6)?.parse::<u32>().ok());
    flags.is_some_and(|flags| flags & PF_FORKNOEXEC != 0)
}

/// Call this before any lock or driver call: in a child, the threads that held them are gone.
#[track_caller]
pub(crate) fn check() -> Result<()> {
    if generation() <= STARTED_IN.load(Ordering::Relaxed) {
        return Ok(());
    }
    let message = format!("this process was forked after CUDA started, so it cannot use a GPU; {REMEDY}");
    Err(Error::new(ErrorKind::Forked, Advice::RetireDevice, message))
}
