//! Locks, queues and atomics that loom can replace. State that has a loom model takes them from here.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

#[cfg(all(test, loom))]
pub(crate) use modelled::*;
#[cfg(not(all(test, loom)))]
pub(crate) use real::*;

#[cfg(not(all(test, loom)))]
mod real {
    pub use std::sync::atomic::{AtomicU64, Ordering};
    use std::sync::{MutexGuard as Locked, PoisonError, TryLockError};
    pub use std::sync::{OnceLock, RwLock};
    pub(super) use std::thread;
    pub use std::thread::JoinHandle;
    use std::time::Duration;

    pub use arc_swap::ArcSwap;
    pub use crossbeam_queue::{ArrayQueue, SegQueue};
    pub use parking_lot::{Mutex, MutexGuard};

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
        std::thread::Builder::new().name("warpwalk".into()).spawn(work)
    }

    /// A lock for long work. It is not parking_lot's, whose table of sleeping threads a forked child would inherit.
    #[derive(Default)]
    pub struct Turns {
        /// The next thread waits holding this, so that the one whose turn ends cannot take another first.
        next: std::sync::Mutex<()>,
        current: std::sync::Mutex<()>,
    }

    impl Turns {
        pub fn lock(&self) -> impl Sized {
            let _next = self.next.lock();
            // A poisoned lock is held all the same.
            self.current.lock()
        }
    }

    /// A short lock that a forked child may use, for the same reason.
    pub struct Lock<T>(std::sync::Mutex<T>);

    impl<T> Lock<T> {
        pub fn new(value: T) -> Self {
            Self(value.into())
        }

        pub fn lock(&self) -> Locked<'_, T> {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        }

        pub fn try_lock(&self) -> Option<Locked<'_, T>> {
            match self.0.try_lock() {
                Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
                tried => tried.ok(),
            }
        }
    }

    pub struct Condvar(std::sync::Condvar);

    impl Condvar {
        pub fn new() -> Self {
            Self(std::sync::Condvar::new())
        }

        /// Also says whether it was woken in time.
        pub fn wait_for<'a, T>(&self, guard: Locked<'a, T>, most: Duration) -> (Locked<'a, T>, bool) {
            let (guard, wait) = self.0.wait_timeout(guard, most).unwrap_or_else(PoisonError::into_inner);
            (guard, !wait.timed_out())
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }

        pub fn notify_all(&self) {
            self.0.notify_all();
        }
    }
}

struct Unparker(thread::Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Sleeps between the times that `poll` has this thread woken.
pub(crate) fn sleep_until<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    loop {
        match poll(&waker) {
            Poll::Ready(outcome) => return outcome,
            Poll::Pending => thread::park(),
        }
    }
}

/// The same interfaces, with every operation a point at which loom may switch threads.
#[cfg(all(test, loom))]
mod modelled {
    use std::collections::VecDeque;
    use std::sync::Arc;
    use std::time::Duration;

    pub use loom::sync::atomic::{AtomicU64, Ordering};
    pub use loom::sync::{MutexGuard, RwLock};

    pub(super) use loom::thread;
    pub use loom::thread::JoinHandle;

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
        loom::thread::Builder::new().stack_size(1 << 16).spawn(work)
    }

    pub struct ArcSwap<T>(Mutex<Arc<T>>);

    impl<T> ArcSwap<T> {
        pub fn new(value: Arc<T>) -> Self {
            Self(Mutex::new(value))
        }

        pub fn load_full(&self) -> Arc<T> {
            self.0.lock().clone()
        }

        pub fn store(&self, value: Arc<T>) {
            let _old = std::mem::replace(&mut *self.0.lock(), value);
        }
    }

    #[derive(Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }

        pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
            self.0.try_lock().ok()
        }
    }

    pub type Turns = Mutex<()>;
    pub type Lock<T> = Mutex<T>;

    /// No wait times out.
    pub struct Condvar(loom::sync::Condvar);

    impl Condvar {
        pub fn new() -> Self {
            Self(loom::sync::Condvar::new())
        }

        pub fn wait_for<'a, T>(&self, guard: MutexGuard<'a, T>, _: Duration) -> (MutexGuard<'a, T>, bool) {
            (self.0.wait(guard).unwrap(), true)
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }

        pub fn notify_all(&self) {
            self.0.notify_all();
        }
    }

    /// An initialiser must not reach a switching point.
    pub struct OnceLock<T> {
        value: std::sync::OnceLock<T>,
        writes: AtomicU64,
    }

    impl<T> OnceLock<T> {
        pub fn new() -> Self {
            Self { value: std::sync::OnceLock::new(), writes: AtomicU64::new(0) }
        }

        pub fn get(&self) -> Option<&T> {
            self.writes.load(Ordering::Acquire);
            self.value.get()
        }

        pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
            self.writes.fetch_add(1, Ordering::AcqRel);
            self.value.get_or_init(make)
        }
    }

    pub struct SegQueue<T>(Mutex<VecDeque<T>>);

    impl<T> SegQueue<T> {
        pub fn new() -> Self {
            Self(Mutex::new(VecDeque::new()))
        }

        pub fn push(&self, value: T) {
            self.0.lock().push_back(value);
        }

        pub fn pop(&self) -> Option<T> {
            self.0.lock().pop_front()
        }

        pub fn len(&self) -> usize {
            self.0.lock().len()
        }

        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }

    pub struct ArrayQueue<T>(SegQueue<T>, usize);

    impl<T> ArrayQueue<T> {
        pub fn new(capacity: usize) -> Self {
            Self(SegQueue::new(), capacity)
        }

        pub fn push(&self, value: T) -> Result<(), T> {
            let mut queue = self.0.0.lock();
            if queue.len() == self.1 {
                return Err(value);
            }
            queue.push_back(value);
            Ok(())
        }

        pub fn pop(&self) -> Option<T> {
            self.0.pop()
        }
    }
}
