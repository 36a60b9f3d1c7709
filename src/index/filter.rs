//! Sets of ids that a search is held to.

use std::fmt;
use std::sync::{Arc, Weak};

use rayon::prelude::*;

use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use crate::search::Selection;
use crate::types::{Error, Result};
use crate::util::sync::ArcSwap;

/// The ids that a search may return, or those that it may not. Ids that an index lacks are ignored.
///
/// Keep it and use it again, with any index: its ids are looked up at its first search, and again after
/// each write. Clones share that work. What it learnt of a GPU index takes up to 4 bytes an id of device
/// memory, until the filter is dropped or looks its ids up again.
#[derive(Clone)]
pub struct Filter(Arc<Shared>);

struct Shared {
    /// Rising.
    ids: Vec<u64>,
    allows: bool,
    known: ArcSwap<Vec<Known>>,
}

/// What the filter leaves of one snapshot; `None` is every slot.
#[derive(Clone)]
struct Known {
    snapshot: Weak<()>,
    selection: Option<Arc<Selection>>,
}

impl Filter {
    /// Only rows with these ids are returned. With none, a search has no hits.
    pub fn allow(ids: impl IntoIterator<Item = u64>) -> Self {
        Self::new(ids.into_iter().collect(), true)
    }

    /// Rows with these ids are never returned.
    pub fn deny(ids: impl IntoIterator<Item = u64>) -> Self {
        Self::new(ids.into_iter().collect(), false)
    }

    fn new(mut ids: Vec<u64>, allows: bool) -> Self {
        ids.sort_unstable();
        ids.dedup();
        Self(Arc::new(Shared { ids, allows, known: ArcSwap::new(Arc::default()) }))
    }

    /// The same for a filter and its clones, and for no other.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The slots of `snapshot` that are live and allowed, unless all are.
    pub(crate) fn select(&self, snapshot: &Snapshot) -> Result<Option<Arc<Selection>>> {
        let known = self.0.known.load_full();
        if let Some(known) =
            known.iter().find(|known| known.snapshot.as_ptr() == Arc::as_ptr(&snapshot.identity))
        {
            return Ok(known.selection.clone());
        }
        let selection = in_live_pool(|| self.look_up(snapshot))?;
        let new = Known { snapshot: Arc::downgrade(&snapshot.identity), selection: selection.clone() };
        let alive = known.iter().filter(|known| known.snapshot.strong_count() > 0).cloned();
        // Of two threads that race here, one's entry is lost, and only costs another look-up.
        self.0.known.store(Arc::new(alive.chain([new]).collect()));
        Ok(selection)
    }

    fn look_up(&self, snapshot: &Snapshot) -> Result<Option<Arc<Selection>>> {
        let mut named: Vec<u32> = snapshot.slots_of(&self.0.ids)?.into_iter().flatten().collect();
        if named.len() == if self.0.allows { snapshot.len() } else { 0 } {
            return Ok(snapshot.live.clone());
        }
        named.par_sort_unstable();
        Ok(Some(Arc::new(match self.0.allows {
            true => Selection::allowing(named, snapshot.slots),
            false => Selection::denying(snapshot.live.as_deref(), &named, snapshot.slots),
        })))
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Filter({} {} ids)", if self.0.allows { "allow" } else { "deny" }, self.0.ids.len())
    }
}

/// The filters of one search.
#[derive(Clone, Debug, Default)]
pub(crate) enum Filters {
    #[default]
    None,
    Shared(Filter),
    /// One for each query.
    Each(Arc<[Filter]>),
}

impl Filters {
    /// The slots that every query of a search may return, unless that is all of them.
    pub fn select(&self, snapshot: &Snapshot) -> Result<Option<Arc<Selection>>> {
        match self {
            Self::None => Ok(snapshot.live.clone()),
            Self::Shared(filter) => filter.select(snapshot),
            Self::Each(_) => {
                Err(Error::invalid("a filter for each query needs a search of queries in host memory"))
            }
        }
    }

    pub fn check_count(&self, queries: usize) -> Result<()> {
        match self {
            Self::Each(filters) if filters.len() != queries => {
                Err(Error::invalid(format!("there are {} filters for {queries} queries", filters.len())))
            }
            _ => Ok(()),
        }
    }
}
