//! Turns a lack of memory into an error, where Rust would abort.
//!
//! The libraries that decode Parquet, HDF5, CSV and JSON allocate whatever a file calls for, and cannot
//! report a failure. So the allocator reports it for them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::output;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

/// What fails if an allocation does. Otherwise the caller gets the failure, as the index's own code expects.
static FAILURE: Mutex<Option<String>> = Mutex::new(None);

/// Runs `work`. If memory runs out meanwhile, on any thread, the command ends with the error `failure`.
///
/// Nothing is dropped then, so the caller must not hold the draft of a file.
pub fn or_exit<T>(failure: &str, work: impl FnOnce() -> T) -> T {
    let failure = failure.to_owned();
    let outer = lock().replace(failure);
    let result = work();
    *lock() = outer;
    result
}

/// Nothing may be allocated under this lock, since the allocator takes it.
fn lock() -> MutexGuard<'static, Option<String>> {
    FAILURE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn reported(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null()
        && let Some(failure) = &*lock()
    {
        output::note(format_args!("error: {failure}: out of memory: the host has no room for {bytes} bytes"));
        // SAFETY: it has no precondition. Unlike `exit`, it runs no handler that could allocate.
        unsafe { libc::_exit(libc::EXIT_FAILURE) }
    }
    block
}

struct Reporting;

// SAFETY: every call goes to the system's allocator, whose result is returned as it is, and none unwinds.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        reported(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        reported(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract, and `block` came from `System`.
        reported(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract, and `block` came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
