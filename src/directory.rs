//! Which slot holds each live id. A write shares nearly all of it with the snapshot before.

use std::sync::Arc;

use rayon::prelude::*;
use rpds::HashTrieMapSync;

use crate::error::Result;
use crate::sync::OnceLock;

/// Fewer look-ups than this are not worth another thread.
const LEAST_SHARE: usize = 4096;

#[derive(Clone)]
pub(crate) struct Directory {
    /// The ids that were live at the build or load, rising, with their slots. It is filled on first use,
    /// which is before any change.
    base: Arc<OnceLock<Vec<(u64, u32)>>>,
    /// The ids written since; `None` for one that was removed.
    changes: HashTrieMapSync<u64, Option<u32>>,
}

impl Directory {
    pub fn new() -> Self {
        Self { base: Arc::new(OnceLock::new()), changes: HashTrieMapSync::new_sync() }
    }

    /// The slot of each of `ids`. `live` gives every live id with its slot, and is called only once.
    pub fn slots_of(
        &self,
        ids: &[u64],
        live: impl FnOnce() -> Result<Vec<(u64, u32)>>,
    ) -> Result<Vec<Option<u32>>> {
        let base = match self.base.get() {
            Some(base) => base,
            None => {
                let mut base = live()?;
                base.par_sort_unstable();
                self.base.get_or_init(|| base)
            }
        };
        let in_base = |id: &u64| base.binary_search_by_key(id, |&(id, _)| id).ok().map(|at| base[at].1);
        let slot_of = |id| self.changes.get(id).map_or_else(|| in_base(id), |&changed| changed);
        Ok(ids.par_iter().with_min_len(LEAST_SHARE).map(slot_of).collect())
    }

    /// Call it only after [`slots_of`](Self::slots_of).
    pub fn with(&self, changes: impl Iterator<Item = (u64, Option<u32>)>) -> Self {
        let mut changed = self.clone();
        changes.for_each(|(id, slot)| changed.changes.insert_mut(id, slot));
        changed
    }
}
