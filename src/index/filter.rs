//! Which rows a search may return.

use std::fmt;
use std::ops::{BitAnd, BitOr, Not};
use std::sync::Arc;

use super::history::Moment;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use crate::search::{
    ALLOW, Compiled, Condition, DENY, KeySet, Listed, NARROW, Predicate, Program, Selection,
};
use crate::types::Result;
use crate::util::Cache;

/// The host looks up this many ids in less time than a GPU takes to try every slot.
const FEW_IDS: usize = 4096;

/// The rows that a search may return: by their ids, by their attributes through [`col`](crate::col), or by filters that
/// are joined with `&`, `|` and `!`. Ids that an index lacks are ignored.
///
/// It works with any index, and is cheap to make. One that is kept is sent to a GPU only once, whatever is written
/// meanwhile, and takes 10 bytes there for each of its ids until it is dropped. Clones share that.
#[derive(Clone)]
pub struct Filter(Arc<Shared>);

struct Shared {
    predicate: Predicate,
    /// For each index that it has met, what it leaves of the newest snapshot.
    known: Cache<Vec<(Moment, Arc<Selection>)>>,
}

impl Filter {
    /// Only rows with these ids are returned. With none, a search has no hits.
    pub fn allow(ids: impl IntoIterator<Item = u64>) -> Self {
        Self::new(id_in(ids))
    }

    /// Rows with these ids are never returned.
    pub fn deny(ids: impl IntoIterator<Item = u64>) -> Self {
        Self::new(id_in(ids).negated())
    }

    pub(crate) fn new(predicate: Predicate) -> Self {
        Self(Arc::new(Shared { predicate, known: Cache::new(Vec::new()) }))
    }

    /// The same for a filter and its clones, and for no other.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// What [`select`](Self::select) gives, if that takes no work.
    pub(crate) fn selected(&self, snapshot: &Snapshot) -> Option<Arc<Selection>> {
        self.known_of(snapshot)
            .filter(|(moment, _)| moment.version == snapshot.history.version)
            .map(|known| known.1)
    }

    /// The slots of `snapshot` that are live and allowed.
    pub(crate) fn select(&self, snapshot: &Snapshot) -> Result<Arc<Selection>> {
        let (catalog, history) = (snapshot.catalog(), &snapshot.history);
        let known = self.known_of(snapshot);
        let earlier = match &known {
            Some((moment, selection)) if moment.version == history.version => return Ok(selection.clone()),
            Some((_, selection)) => selection.filter.as_ref(),
            None => None,
        };
        let selection = Arc::new(Selection::new(self.compile(snapshot, earlier)?, catalog));
        if let Some((moment, older)) = known.as_ref().filter(|(moment, _)| moment.version < history.version)
            && let Some(filled) = history.filled_since(moment)
            && older.filter.as_ref().map(Arc::as_ptr) == selection.filter.as_ref().map(Arc::as_ptr)
        {
            selection.follow(older, filled, catalog);
        }
        list_named_rows(&selection, snapshot)?;
        self.0.known.write(|all| {
            let is_outdated = |(moment, _): &mut (Moment, _)| {
                moment.is_forgotten() || history.has(moment) && moment.version < history.version
            };
            let outdated = Vec::from_iter(all.extract_if(.., is_outdated));
            if !all.iter().any(|(moment, _)| history.has(moment)) {
                all.push((history.now(), selection.clone()));
            }
            outdated
        });
        Ok(selection)
    }

    /// Its program for `snapshot`. That of another snapshot of the lineage will do, unless strings have come or gone.
    fn compile(&self, snapshot: &Snapshot, earlier: Option<&Arc<Compiled>>) -> Result<Arc<Compiled>> {
        let columns = &snapshot.catalog().columns;
        if let Some(earlier) = earlier.filter(|earlier| !earlier.program.reads_text(columns)) {
            return Ok(earlier.clone());
        }
        let program = Program::new(&self.0.predicate, columns)?;
        let same = earlier.filter(|earlier| earlier.program == program).cloned();
        Ok(same.unwrap_or_else(|| Compiled { program, on_device: Default::default() }.into()))
    }

    fn known_of(&self, snapshot: &Snapshot) -> Option<(Moment, Arc<Selection>)> {
        self.0.known.read(|all| all.iter().find(|(moment, _)| snapshot.history.has(moment)).cloned())
    }
}

fn id_in(ids: impl IntoIterator<Item = u64>) -> Predicate {
    Predicate::of(Condition::IdIn(KeySet::new(ids.into_iter().collect()).into()))
}

/// A filter that allows only a few named ids will be scanned. Its list comes from those, not from every slot.
fn list_named_rows(selection: &Selection, snapshot: &Snapshot) -> Result<()> {
    let catalog = snapshot.catalog();
    let is_few = |ids: &&Arc<KeySet>| {
        NARROW * ids.len() < catalog.live() && (ids.len() <= FEW_IDS || !snapshot.store.lists_on_device())
    };
    let fewest = selection.program().and_then(|program| program.id_sets(true).min_by_key(|ids| ids.len()));
    if let Some(ids) = fewest.filter(is_few).filter(|_| selection.listed.get().is_none()) {
        let named = in_live_pool(|| snapshot.slots_of(&Vec::from_iter(ids.iter())))?;
        let mut slots =
            Vec::from_iter(named.into_iter().flatten().filter(|&slot| selection.has(catalog, slot)));
        slots.sort_unstable();
        let listed = Listed::new(slots);
        selection.listed.get_or_init(|| listed);
    }
    Ok(())
}

impl BitAnd for Filter {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::new(self.0.predicate.followed_by(&other.0.predicate, ALLOW))
    }
}

impl BitOr for Filter {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::new(self.0.predicate.followed_by(&other.0.predicate, DENY))
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(self.0.predicate.negated())
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Filter({:?})", self.0.predicate)
    }
}
