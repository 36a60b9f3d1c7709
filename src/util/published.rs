//! A value that readers pin without waiting, and that one writer at a time replaces.
//!
//! 1. A reader gets the value of some finished write, and keeps it for as long as it likes.
//! 2. A write that fails or panics publishes nothing.
//! 3. A value goes as soon as its last user lets go. Freeing may block, so a reader leaves that to another
//!    thread.
//! 4. In a forked child, a write that was under way in the parent has failed.

use std::ops::Deref;
use std::sync::Arc;

use super::fork::PerProcess;
use crate::types::Result;
use crate::util::sync::{ArcSwap, AtomicU64, JoinHandle, Ordering, SegQueue, Turns, spawn};

pub(crate) struct Published<T> {
    current: ArcSwap<T>,
    /// Where that lies, or 0 while it is replaced.
    address: AtomicU64,
    threads: PerProcess<Threads>,
}

struct Threads {
    writers: Turns,
    /// Those that are dropping old values: at most one for each write.
    reapers: SegQueue<JoinHandle<()>>,
}

impl<T: Send + Sync + 'static> Published<T> {
    pub fn new(value: T) -> Self {
        let value = Arc::new(value);
        Self {
            address: AtomicU64::new(address_of(&*value)),
            current: ArcSwap::new(value),
            threads: PerProcess::new(Threads::new()),
        }
    }

    pub fn pin(&self) -> Pin<'_, T> {
        Pin { value: Some(self.current.load_full()), threads: &self.threads }
    }

    /// Whether a new pin would be of the same value. Unlike that, it writes no count that threads contend for.
    pub fn is_current(&self, pin: &OwnedPin<T>) -> bool {
        self.address.load(Ordering::Acquire) == address_of(&**pin)
    }

    /// Publishes the value that `write` gives, if any, and returns what it gives beside it.
    pub fn write<R>(&self, write: impl FnOnce(&T) -> Result<(Option<T>, R)>) -> Result<R> {
        let threads = self.threads.get_or(Threads::new);
        let _alone = threads.writers.lock();
        threads.join_reapers();
        let old = self.current.load_full();
        let (new, result) = write(&old)?;
        if let Some(new) = new.map(Arc::new) {
            let address = address_of(&*new);
            self.address.store(0, Ordering::Release);
            self.current.store(new);
            self.address.store(address, Ordering::Release);
        }
        Ok(result)
    }
}

fn address_of<T>(value: &T) -> u64 {
    std::ptr::from_ref(value).addr() as u64
}

impl Threads {
    fn new() -> Self {
        Self { writers: Turns::default(), reapers: SegQueue::new() }
    }

    fn join_reapers(&self) {
        while let Some(reaper) = self.reapers.pop() {
            // Its panic has been printed, and changes no value.
            drop(reaper.join());
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.join_reapers();
    }
}

pub(crate) struct Pin<'a, T: Send + Sync + 'static> {
    value: Option<Arc<T>>,
    threads: &'a PerProcess<Threads>,
}

impl<T: Send + Sync> Deref for Pin<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only Drop takes the value")
    }
}

impl<T: Send + Sync> Drop for Pin<'_, T> {
    fn drop(&mut self) {
        // If no thread can be started, the value is dropped here.
        if let Some(last) = self.value.take().and_then(Arc::into_inner)
            && let Ok(reaper) = spawn(move || drop(last))
        {
            self.threads.get_or(Threads::new).reapers.push(reaper);
        }
    }
}

impl<T: Send + Sync> Pin<'_, T> {
    pub fn to_owned(&self) -> OwnedPin<T> {
        OwnedPin(self.value.clone())
    }
}

/// A pin that may outlive what it was taken from.
pub(crate) struct OwnedPin<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync> Deref for OwnedPin<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only Drop takes the value")
    }
}

impl<T: Send + Sync> Drop for OwnedPin<T> {
    fn drop(&mut self) {
        if let Some(last) = self.0.take().and_then(Arc::into_inner) {
            // If no thread can be started, the value is dropped here.
            drop(spawn(move || drop(last)));
        }
    }
}
