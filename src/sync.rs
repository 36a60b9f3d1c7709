//! The only door to locks, queues and atomics, so that loom can replace them all.

#[cfg(all(test, loom))]
pub(crate) use modelled::*;
#[cfg(not(all(test, loom)))]
pub(crate) use real::*;

#[cfg(not(all(test, loom)))]
mod real {
    pub use std::sync::OnceLock;
    pub use std::sync::atomic::{AtomicU64, Ordering};

    pub use crossbeam_queue::{ArrayQueue, SegQueue};
    pub use parking_lot::{Mutex, MutexGuard};
}

/// The same interfaces, with every operation a point at which loom may switch threads.
#[cfg(all(test, loom))]
mod modelled {
    use std::collections::VecDeque;

    pub use loom::sync::MutexGuard;
    pub use loom::sync::atomic::{AtomicU64, Ordering};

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
