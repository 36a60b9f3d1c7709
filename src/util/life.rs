//! Tells a writer which earlier versions of a value may still be read.

use std::sync::Arc;

use super::sync::{AtomicU64, Ordering};

/// Whoever may read a version holds its life. All of their reads come before the writer sees it end.
pub(crate) struct Life(Arc<AtomicU64>);

impl Drop for Life {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Release);
    }
}

/// The versions that share some memory, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Lives(Vec<(u64, Arc<AtomicU64>)>);

impl Lives {
    /// `version` is the newest.
    pub fn begin(&mut self, version: u64) -> Life {
        let is_alive = Arc::new(AtomicU64::new(1));
        self.0.push((version, is_alive.clone()));
        Life(is_alive)
    }

    /// No version before this one will be read again.
    pub fn oldest(&mut self) -> u64 {
        self.0.retain(|(_, is_alive)| is_alive.load(Ordering::Acquire) != 0);
        self.0.first().map_or(u64::MAX, |&(version, _)| version)
    }
}
