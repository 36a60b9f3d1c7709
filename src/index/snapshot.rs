//! An index as it stands between two writes.

use std::sync::Arc;

use rayon::prelude::*;

use super::history::History;
use super::store::Store;
use crate::graph::{Catalog, Upkeep, Vacancies};
use crate::search::Selection;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{Backend, Result};
use crate::util::sync::ArcSwap;
use crate::util::{Life, Lives, Trie};

/// It shares no cache line with the count of its pins, which every search writes.
#[repr(align(128))]
pub(crate) struct Snapshot {
    pub live: Arc<Selection>,
    pub store: Store,
    /// Which slot holds each live id. It is made on first use, which is before any write. Threads that race to make
    /// it agree, and none waits for another.
    pub id_map: ArcSwap<Option<Trie<u32>>>,
    pub built_on: Backend,
    pub history: History,
    pub lives: Lives,
    pub upkeep: Upkeep,
    pub vacancies: Vacancies,
}

impl Snapshot {
    /// The first of a build or a load.
    pub fn new(make: impl FnOnce(Life) -> Result<Store>, built_on: Backend) -> Result<Self> {
        let history = History::default();
        let mut lives = Lives::default();
        let store = make(lives.begin(history.version))?;
        let catalog = store.catalog();
        Ok(Self {
            live: Selection::live(catalog).into(),
            id_map: ArcSwap::new(Arc::default()),
            built_on,
            history,
            lives,
            upkeep: Upkeep::new(catalog),
            vacancies: Vacancies::new(catalog.vacant.iter().collect()),
            store,
        })
    }

    pub fn catalog(&self) -> &Catalog {
        self.store.catalog()
    }

    /// Every live id with its slot, in slot order.
    pub fn live_ids(&self) -> Result<impl Iterator<Item = (u64, u32)>> {
        let catalog = self.catalog();
        check_room(&[catalog.len() * BOOKKEEPING], "the ids")?;
        Ok(catalog.live_slots().map(|slot| (catalog.ids.get(slot), slot)))
    }

    pub fn id_map(&self) -> Result<Trie<u32>> {
        if let Some(id_map) = &*self.id_map.load_full() {
            return Ok(id_map.clone());
        }
        let live = self.live_ids()?;
        let mut slots = Vec::with_capacity(self.catalog().live());
        live.for_each(|(_, slot)| slots.push(slot));
        let ids = &self.catalog().ids;
        // Most of this time goes to the first touch of each page.
        let all = slots.par_iter().with_min_len(1 << 14).map(|&slot| (ids.get(slot), Some(slot))).collect();
        let id_map = Trie::default().with(all);
        self.id_map.store(Some(id_map.clone()).into());
        Ok(id_map)
    }

    pub fn slots_of(&self, ids: &[u64]) -> Result<Vec<Option<u32>>> {
        check_room(&[ids.len() * BOOKKEEPING], "the ids")?;
        Ok(self.id_map()?.get_all(ids))
    }
}
