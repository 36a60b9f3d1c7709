//! An index as it stands between two writes.

use std::sync::Arc;

use super::id_map::IdMap;
use super::store::Store;
use crate::graph::Edits;
use crate::search::Selection;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{Backend, Result};

pub(crate) struct Snapshot {
    /// The slots that are not removed, unless that is all of them.
    pub live: Option<Arc<Selection>>,
    pub store: Store,
    pub slots: usize,
    /// The last slots, which writes have added since the build.
    pub appended: usize,
    pub id_map: IdMap,
    pub built_on: Backend,
    /// Lets a filter know the snapshot again without keeping it.
    pub identity: Arc<()>,
}

impl Snapshot {
    pub fn new(store: Store, slots: usize, edits: &Edits, built_on: Backend) -> Self {
        let live = (!edits.removed.is_empty()).then(|| Arc::new(Selection::without(None, &edits.removed)));
        let appended = edits.appended;
        let id_map = IdMap::new();
        let identity = Arc::new(());
        Self { store, slots, appended, live, id_map, built_on, identity }
    }

    /// The number of live rows.
    pub fn len(&self) -> usize {
        self.live.as_ref().map_or(self.slots, |live| live.len(self.slots))
    }

    pub fn is_live(&self, slot: u32) -> bool {
        self.live.as_ref().is_none_or(|live| live.has(slot))
    }

    /// Every live id with its slot, in slot order.
    pub fn live_ids(&self) -> Result<Vec<(u64, u32)>> {
        Ok(self.store.ids()?.into_iter().zip(0..).filter(|&(_, slot)| self.is_live(slot)).collect())
    }

    pub fn slots_of(&self, ids: &[u64]) -> Result<Vec<Option<u32>>> {
        check_room(&[ids.len() * BOOKKEEPING], "the ids")?;
        self.id_map.slots_of(ids, || self.live_ids())
    }

    pub fn edits(&self) -> Edits {
        let suspects = if self.live.is_some() { self.slots as u32 } else { 0 };
        let removed = (0..suspects).filter(|&slot| !self.is_live(slot)).collect();
        Edits { removed, appended: self.appended }
    }
}
