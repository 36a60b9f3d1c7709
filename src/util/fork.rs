//! What a forked child must not take over from its parent. It has only the thread that forked, so a lock may be
//! held for ever, and a value may be half written.

// These are process-wide, or swapped in one step, so they stay outside the loom shim.
use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arc_swap::ArcSwapOption;

/// A function that runs in every child forked after [`install`](Self::install), before `fork` returns there.
pub(crate) struct ChildHook {
    hook: extern "C" fn(),
    installed: AtomicBool,
}

impl ChildHook {
    /// The `hook` takes no lock, and may run twice.
    pub const fn new(hook: extern "C" fn()) -> Self {
        Self { hook, installed: AtomicBool::new(false) }
    }

    /// Racing threads each install it: a `Once` that was running at a fork would never end in the child.
    pub fn install(&self) {
        if !self.installed.load(Ordering::Acquire) {
            // SAFETY: the hook is a safe function that takes no lock.
            unsafe { libc::pthread_atfork(None, None, Some(self.hook)) };
            self.installed.store(true, Ordering::Release);
        }
    }
}

/// It is 0 in the first process that asks, and higher in a child than in its parent. Unlike a pid, it costs no
/// system call.
pub(crate) fn generation() -> u64 {
    static GENERATION: AtomicU64 = AtomicU64::new(0);
    static HOOK: ChildHook = ChildHook::new(advance);
    extern "C" fn advance() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    HOOK.install();
    GENERATION.load(Ordering::Relaxed)
}

/// A value that each process makes for itself. A child neither uses its parent's nor drops it.
pub(crate) struct PerProcess<T>(ArcSwapOption<Local<T>>);

pub(crate) struct Local<T> {
    generation: u64,
    value: Option<T>,
}

impl<T> PerProcess<T> {
    pub const fn empty() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    pub fn new(value: T) -> Self {
        Self(ArcSwapOption::from_pointee(Local { generation: generation(), value: Some(value) }))
    }

    pub fn get_or(&self, make: impl FnOnce() -> T) -> Arc<Local<T>> {
        let Ok(local) = self.get_or_try(|| Ok::<T, Infallible>(make()));
        local
    }

    /// If this process has made one. It writes no count that threads contend for.
    pub fn with<R>(&self, work: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        work(self.0.load().as_deref().filter(|local| local.generation == generation())?)
    }

    /// Racing threads each `make` one, and all get the first.
    pub fn get_or_try<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<Local<T>>, E> {
        let generation = generation();
        let is_ours = |local: &Arc<Local<T>>| local.generation == generation;
        let seen = self.0.load_full();
        if let Some(local) = seen.clone().filter(is_ours) {
            return Ok(local);
        }
        let made = Arc::new(Local { generation, value: Some(make()?) });
        let earlier = self.0.compare_and_swap(&seen, Some(made.clone()));
        Ok(Option::clone(&earlier).filter(is_ours).unwrap_or(made))
    }
}

impl<T> Deref for Local<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only Drop takes the value")
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if self.generation != generation() {
            std::mem::forget(self.value.take());
        }
    }
}
