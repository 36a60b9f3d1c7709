//! The only door to locks, queues and atomics, so that loom can replace them all.

pub(crate) use std::sync::OnceLock;
pub(crate) use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use crossbeam_queue::{ArrayQueue, SegQueue};
pub(crate) use parking_lot::{Mutex, MutexGuard};
