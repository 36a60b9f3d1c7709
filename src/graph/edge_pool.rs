//! Copies of the edges that earlier snapshots used, kept so that a write need not copy them all.
//!
//! A write never changes what a snapshot can read. It takes a copy that none uses any more, brings the lists
//! that have changed since up to date, and makes its own changes there. If it fails, that copy is dropped.

use std::collections::VecDeque;
use std::sync::Arc;

/// With two, one can be pinned for a long time and writes still take turns.
const KEPT: usize = 2;

pub(crate) struct EdgePool<T> {
    /// Oldest first, each with the slots whose lists differ from the newest snapshot's, perhaps repeated.
    copies: VecDeque<(Arc<T>, Vec<u32>)>,
}

impl<T> Default for EdgePool<T> {
    fn default() -> Self {
        Self { copies: VecDeque::new() }
    }
}

impl<T> EdgePool<T> {
    /// The oldest copy that nothing else uses, so that none falls far behind, and the slots at which it is
    /// out of date, rising.
    pub fn take(&mut self) -> Option<(T, Vec<u32>)> {
        let unused = self.copies.iter_mut().position(|(copy, _)| Arc::get_mut(copy).is_some())?;
        let (copy, mut stale) = self.copies.remove(unused)?;
        stale.sort_unstable();
        stale.dedup();
        Some((Arc::into_inner(copy)?, stale))
    }

    /// Notes that the snapshot after the one that uses `old` differs from it at `changed`.
    pub fn retire(&mut self, old: &Arc<T>, changed: &[u32]) {
        // A write that was never published may have left it here already.
        self.copies.retain(|(copy, _)| !Arc::ptr_eq(copy, old));
        self.copies.push_back((old.clone(), Vec::new()));
        self.copies.drain(..self.copies.len().saturating_sub(KEPT));
        self.copies.iter_mut().for_each(|(_, stale)| stale.extend(changed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_handed_out_only_when_unused_and_with_every_change_since() {
        let mut edge_pool = EdgePool::default();
        let first = Arc::new("first");
        let second = Arc::new("second");
        edge_pool.retire(&first, &[7, 3]);
        assert_eq!(edge_pool.take(), None);
        edge_pool.retire(&second, &[3, 5]);
        drop(first);
        assert_eq!(edge_pool.take(), Some(("first", vec![3, 5, 7])));
        assert_eq!(edge_pool.take(), None);
        drop(second);
        assert_eq!(edge_pool.take(), Some(("second", vec![3, 5])));
    }
}
