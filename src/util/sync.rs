//! Locks, queues and atomics that loom can replace. State that has a loom model takes them from here.

#[cfg(all(test, loom))]
pub(crate) use modelled::*;
#[cfg(not(all(test, loom)))]
pub(crate) use real::*;

#[cfg(not(all(test, loom)))]
mod real {
    pub use std::sync::OnceLock;
    pub use std::sync::atomic::{AtomicU64, Ordering};
    pub use std::thread::JoinHandle;
    use std::time::{Duration, Instant};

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

    /// Times a wait that stays awake.
    pub struct Poller {
        start: Instant,
        crowded: bool,
    }

    impl Poller {
        /// It is `crowded` if more threads wait than there are cores.
        pub fn start(crowded: bool) -> Self {
            Self { start: Instant::now(), crowded }
        }

        pub fn waited(&self) -> Duration {
            self.start.elapsed()
        }

        /// Keeps the core only for a short wait, and only if no other waiter needs it.
        pub fn pause(&mut self) {
            if self.crowded || self.waited() > Duration::from_micros(200) {
                std::thread::yield_now();
            } else {
                std::hint::spin_loop();
            }
        }
    }
}

/// The same interfaces, with every operation a point at which loom may switch threads.
#[cfg(all(test, loom))]
mod modelled {
    use std::collections::VecDeque;
    use std::sync::Arc;
    use std::time::Duration;

    pub use loom::sync::MutexGuard;
    pub use loom::sync::atomic::{AtomicU64, Ordering};

    pub use loom::thread::JoinHandle;

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
        Ok(loom::thread::spawn(work))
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

    /// Each pause takes a second.
    pub struct Poller(Duration);

    impl Poller {
        pub fn start(_crowded: bool) -> Self {
            Self(Duration::ZERO)
        }

        pub fn waited(&self) -> Duration {
            self.0
        }

        pub fn pause(&mut self) {
            self.0 += Duration::from_secs(1);
        }
    }

    /// An initialiser must not reach a switching point.
    pub struct OnceLock<T> {
        value: std::sync::OnceLock<T>,
        writes: AtomicU64,
        sleepers: std::sync::Mutex<Vec<loom::thread::Thread>>,
    }

    impl<T> OnceLock<T> {
        pub fn new() -> Self {
            Self {
                value: std::sync::OnceLock::new(),
                writes: AtomicU64::new(0),
                sleepers: Default::default(),
            }
        }

        pub fn get(&self) -> Option<&T> {
            self.writes.load(Ordering::Acquire);
            self.value.get()
        }

        pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
            self.writes.fetch_add(1, Ordering::AcqRel);
            let value = self.value.get_or_init(make);
            std::mem::take(&mut *self.sleepers.lock().unwrap()).iter().for_each(loom::thread::Thread::unpark);
            value
        }

        pub fn wait(&self) -> &T {
            loop {
                if let Some(value) = self.get() {
                    return value;
                }
                self.sleepers.lock().unwrap().push(loom::thread::current());
                loom::thread::park();
            }
        }

        pub fn take(&mut self) -> Option<T> {
            self.value.take()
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
