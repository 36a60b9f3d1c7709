//! What tracks a search that the host does not wait for: an event, and the words that its kernels report in.

use std::mem::offset_of;
use std::sync::Arc;
// The GPU writes these words, so loom has nothing to model.
use std::sync::atomic::{AtomicU32, Ordering};

use super::context::Context;
use super::in_flight::{InFlightOp, Operation};
use super::memory::Pinned;
use super::stream::{Event, StreamRef};
use crate::cuda::kernels::{MAX_MAGNITUDE, StatusWords};
use crate::types::{Error, Result};
use crate::util::sync::{Mutex, OnceLock, SegQueue};

/// A status word that no kernel has written a row number to.
const NO_BAD_ROW: u32 = u32::MAX;

const PAGE_BYTES: usize = 4096;

pub(crate) struct Completion {
    /// Follows the completion's work whenever `in_flight` is active.
    pub done: Event,
    pub in_flight: InFlightOp,
    timer: OnceLock<[Event; 2]>,
    page: Arc<Pinned>,
    offset: usize,
}

impl Completion {
    pub fn status_address(&self) -> u64 {
        self.page.address() + self.offset as u64
    }

    fn word(&self, offset: usize) -> &AtomicU32 {
        let word = std::ptr::with_exposed_provenance_mut(self.status_address() as usize + offset);
        // SAFETY: the word is aligned, is this completion's alone, and lives as long as the page.
        unsafe { AtomicU32::from_ptr(word) }
    }

    /// Reports a query row that the kernels refused. Call it after the work has ended.
    pub fn verdict(&self) -> Result<()> {
        match self.word(offset_of!(StatusWords, bad_query)).load(Ordering::Acquire) {
            NO_BAD_ROW => Ok(()),
            row => Err(Error::invalid(format!(
                "query row {row} has NaN, infinity or a value past the limit of {MAX_MAGNITUDE:e}"
            ))),
        }
    }

    pub fn clear_verdict(&self) {
        self.word(offset_of!(StatusWords, bad_query)).store(NO_BAD_ROW, Ordering::Release);
    }

    /// The queries whose walks gave up. Call it after the work has ended.
    pub fn given_up(&self) -> usize {
        self.word(offset_of!(StatusWords, scanned)).load(Ordering::Acquire) as usize
    }

    /// Forgets what an earlier search reported.
    pub fn clear(&self) {
        self.clear_verdict();
        self.word(offset_of!(StatusWords, scanned)).store(0, Ordering::Release);
    }

    /// Runs `enqueue`, and records `done` after whatever it queued, even if it fails or panics.
    pub fn cover<T>(
        &self,
        stream: StreamRef<'_>,
        operation: Operation,
        enqueue: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.in_flight.begin(operation);
        let fence = Fence { stream, event: &self.done };
        let queued = enqueue()?;
        stream.record(&self.done)?;
        std::mem::forget(fence);
        Ok(queued)
    }

    /// The events that start and end a measurement, if they can be had.
    pub fn timer(&self, context: &Arc<Context>) -> Option<&[Event; 2]> {
        self.timer.get().or_else(|| {
            let events = [Event::timed(context).ok()?, Event::timed(context).ok()?];
            Some(self.timer.get_or_init(|| events))
        })
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if self.done.context().usable().is_ok() && self.in_flight.is_active() {
            self.done.drain();
        }
    }
}

struct Fence<'a> {
    stream: StreamRef<'a>,
    event: &'a Event,
}

impl Drop for Fence<'_> {
    fn drop(&mut self) {
        self.stream.fence(self.event);
    }
}

/// There are about as many completions as there have been searches outstanding at one time.
pub(crate) struct CompletionPool {
    /// Oldest first. One whose handle was dropped early may still be in use on the GPU.
    pub returned: SegQueue<Completion>,
    /// The page that new completions take their words from, and how much of it is taken.
    page: Mutex<(Arc<Pinned>, usize)>,
}

impl CompletionPool {
    /// Locks the first page now, so that a first search need not.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let page = Arc::new(Pinned::zeroed(context, PAGE_BYTES)?);
        Ok(Self { returned: SegQueue::new(), page: Mutex::new((page, 0)) })
    }

    pub fn make(&self, context: &Arc<Context>) -> Result<Completion> {
        let done = Event::sleeping(context)?;
        let (page, offset) = match self.next_words() {
            Some(words) => words,
            None => {
                let page = Arc::new(Pinned::zeroed(context, PAGE_BYTES)?);
                // Named, so that it is freed only after the lock is released.
                let _full =
                    std::mem::replace(&mut *self.page.lock(), (page.clone(), size_of::<StatusWords>()));
                (page, 0)
            }
        };
        Ok(Completion { done, in_flight: context.in_flight.register(), timer: OnceLock::new(), page, offset })
    }

    fn next_words(&self) -> Option<(Arc<Pinned>, usize)> {
        let (page, taken) = &mut *self.page.lock();
        (*taken < PAGE_BYTES)
            .then(|| (page.clone(), std::mem::replace(taken, *taken + size_of::<StatusWords>())))
    }
}
