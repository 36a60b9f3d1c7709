//! An index as it stands between two writes.

use std::sync::Arc;

use crate::contents::Edits;
use crate::device::Backend;
use crate::directory::Directory;
use crate::error::{Error, Result};
use crate::filter::Filters;
use crate::neighbors::Neighbors;
use crate::plan::{Plan, Request};
use crate::selection::Selection;
use crate::store::Store;
use crate::tenants;
use crate::vectors::Vectors;

pub(crate) struct Snapshot {
    /// The slots that are not removed, unless that is all of them.
    pub live: Option<Arc<Selection>>,
    pub store: Store,
    pub slots: usize,
    /// The last slots, which writes have added since the build.
    pub appended: usize,
    pub directory: Directory,
    /// The default effort, unless the index is tuned.
    pub effort: f32,
    pub built_on: Backend,
    /// Lets a filter know the snapshot again without keeping it.
    pub identity: Arc<()>,
}

impl Snapshot {
    pub fn new(store: Store, slots: usize, edits: &Edits, effort: f32, built_on: Backend) -> Self {
        let live = (!edits.removed.is_empty()).then(|| Arc::new(Selection::without(None, &edits.removed)));
        let appended = edits.appended;
        let directory = Directory::new();
        let identity = Arc::new(());
        Self { store, slots, appended, live, directory, effort, built_on, identity }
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
        self.directory.slots_of(ids, || self.live_ids())
    }

    pub fn edits(&self) -> Edits {
        let removed = (0..self.slots as u32).filter(|&slot| !self.is_live(slot)).collect();
        Edits { removed, appended: self.appended }
    }

    /// The queries are valid.
    pub fn search(&self, queries: Vectors<'_>, request: &Request, filters: &Filters) -> Result<Neighbors> {
        match filters {
            Filters::Each(filters) => tenants::search(self, queries, request, filters),
            shared => self.search_among(queries, request, self.selection(shared)?.as_ref()),
        }
    }

    pub fn search_among(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        among: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        if among.is_some_and(|among| among.len(self.slots) == 0) {
            return Ok(Neighbors::unfilled(queries.len(), 0, self.store.backend(), Plan::Exact));
        }
        self.store.search(queries, request, among)
    }

    /// The slots that every query of a search may return, unless that is all of them.
    pub fn selection(&self, filters: &Filters) -> Result<Option<Arc<Selection>>> {
        match filters {
            Filters::None => Ok(self.live.clone()),
            Filters::Shared(filter) => filter.select(self),
            Filters::Each(_) => {
                Err(Error::invalid("a filter for each query needs a search of queries in host memory"))
            }
        }
    }
}
