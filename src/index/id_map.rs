//! Which slot holds each live id. A write shares nearly all of it with the snapshot before.

use std::sync::Arc;

use rayon::prelude::*;

use crate::types::Result;
use crate::util::sync::ArcSwap;

/// Fewer look-ups than this are not worth another thread.
const LEAST_SHARE: usize = 4096;

/// An id with its slot.
type Placed = (u64, u32);

/// An id with its new slot, or `None` if it was removed. A run has them in rising order.
pub(crate) type Change = (u64, Option<u32>);

#[derive(Clone)]
pub(crate) struct IdMap {
    /// The ids that were live at the build or load, rising, with their slots. It is filled on first use,
    /// which is before any change. So threads that race to fill it agree, and none waits for another.
    base: Arc<ArcSwap<Option<Vec<Placed>>>>,
    /// The ids written since, oldest run first. Each run is over twice as long as the next, so there are few.
    changes: Vec<Arc<[Change]>>,
}

impl IdMap {
    pub fn new() -> Self {
        Self { base: Arc::new(ArcSwap::new(Arc::default())), changes: Vec::new() }
    }

    /// The slot of each of `ids`. `live` gives every live id with its slot, and is called only once.
    pub fn slots_of(
        &self,
        ids: &[u64],
        live: impl FnOnce() -> Result<Vec<Placed>>,
    ) -> Result<Vec<Option<u32>>> {
        let mut base = self.base.load_full();
        if base.is_none() {
            let mut sorted = live()?;
            sorted.par_sort_unstable();
            base = Arc::new(Some(sorted));
            self.base.store(base.clone());
        }
        let base = base.as_deref().unwrap_or_default();
        let slot_of = |&id: &u64| {
            self.changes.iter().rev().find_map(|run| find(run, id)).unwrap_or_else(|| find(base, id))
        };
        Ok(ids.par_iter().with_min_len(LEAST_SHARE).map(slot_of).collect())
    }

    /// Call it only after [`slots_of`](Self::slots_of).
    pub fn with(&self, changes: impl Iterator<Item = Change>) -> Self {
        let mut runs = self.changes.clone();
        let mut newest = changes.collect::<Vec<Change>>();
        while let Some(older) = runs.pop_if(|older| older.len() <= 2 * newest.len()) {
            newest.extend_from_slice(&older);
        }
        // The sort is stable, so the newest change of an id comes first. It also merges runs in linear time.
        newest.sort_by_key(|&(id, _)| id);
        newest.dedup_by_key(|&mut (id, _)| id);
        runs.push(newest.into());
        Self { base: self.base.clone(), changes: runs }
    }
}

fn find<T: Copy>(run: &[(u64, T)], id: u64) -> Option<T> {
    run.binary_search_by_key(&id, |&(id, _)| id).ok().map(|at| run[at].1)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_newest_change_wins_and_runs_stay_few() {
        let mut random = fastrand::Rng::with_seed(5);
        let ids = Vec::from_iter(0..500);
        let mut model: Vec<Option<u32>> = (0..500).map(|id| (id < 300).then_some(id)).collect();
        let mut id_map = IdMap::new();
        id_map.slots_of(&[], || Ok((0..300).rev().map(|id| (id.into(), id)).collect())).unwrap();
        for write in 0..400 {
            let first = random.u64(..480);
            let slot = random.bool().then_some(1000 + write);
            let written = first..first + random.u64(1..20);
            written.clone().for_each(|id| model[id as usize] = slot);
            id_map = id_map.with(written.map(|id| (id, slot)));
            assert_eq!(id_map.slots_of(&ids, || unreachable!()).unwrap(), model);
            assert!(id_map.changes.len() <= 9);
        }
    }
}
