//! The public handle, and what its verbs share.

use std::fmt;
use std::sync::Arc;

use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use super::store::{Store, Target};
use crate::graph::{Contents, DEGREE, Edits, Settings};
use crate::search::DEFAULT_RECALL;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{Backend, ElementType, Error, LoadOptions, Metric, Result, Vectors};
use crate::util::sync::{AtomicU64, Ordering};
use crate::util::{Pin, Published};

/// A nearest-neighbour index. Clones share it, and any number of threads may search and write it at once.
#[derive(Clone)]
pub struct Index(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub dim: usize,
    pub element: ElementType,
    pub metric: Metric,
    pub seed: u64,
    pub placement: LoadOptions,
    /// The bits of the effort that tuning chose, or 0.
    pub tuned: AtomicU64,
    pub snapshot: Published<Snapshot>,
}

/// What an index holds, and where.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub len: usize,
    /// The number of removed rows that are still stored. See [`Index::compact`].
    pub removed: usize,
    /// The number of values in a row.
    pub dim: usize,
    /// The type in which rows are stored.
    pub element: ElementType,
    /// How distance is measured.
    pub metric: Metric,
    /// The most edges that a row has in the graph.
    pub degree: usize,
    /// The recall that a search aims at if it names no recall or effort. `None` once [`Index::tune`] has fixed
    /// an effort.
    pub recall: Option<f64>,
    /// The effort that [`Index::tune`] fixed. Before that it is 1, and no search uses it.
    pub effort: f32,
    /// The seed that the index was built with.
    pub seed: u64,
    /// The back end that built the index.
    pub built_on: Backend,
    /// The back end that holds the index.
    pub backend: Backend,
}

impl Index {
    /// `store` holds `rows`.
    pub(crate) fn new(
        store: Store,
        rows: Vectors<'_>,
        settings: Settings,
        edits: &Edits,
        placement: &LoadOptions,
    ) -> Self {
        let Settings { metric, seed, tuned, built_on } = settings;
        let tuned = AtomicU64::new(tuned.map_or(0, |effort| effort.to_bits().into()));
        let snapshot = Published::new(Snapshot::new(store, rows.len(), edits, built_on));
        let dim = rows.dim();
        let element = rows.element();
        let placement = placement.clone();
        Self(Arc::new(Shared { dim, element, metric, seed, placement, tuned, snapshot }))
    }

    pub(crate) fn place(
        target: Target,
        contents: Arc<Contents>,
        settings: Settings,
        edits: &Edits,
        options: &LoadOptions,
    ) -> Result<Self> {
        let store = in_live_pool(|| target.place(contents.clone(), &settings, options))?;
        Ok(Self::new(store, contents.rows.view(), settings, edits, options))
    }

    /// What the index holds, and where.
    pub fn info(&self) -> Info {
        let Shared { dim, element, .. } = &*self.0;
        let snapshot = self.pin();
        let Settings { metric, seed, tuned, built_on } = self.settings(&snapshot);
        let len = snapshot.len();
        let removed = snapshot.slots - snapshot.len();
        let backend = snapshot.store.backend();
        Info {
            len,
            removed,
            dim: *dim,
            element: *element,
            metric,
            degree: DEGREE,
            recall: tuned.is_none().then_some(DEFAULT_RECALL),
            effort: tuned.unwrap_or(1.0),
            seed,
            built_on,
            backend,
        }
    }

    pub(crate) fn pin(&self) -> Pin<'_, Snapshot> {
        self.0.snapshot.pin()
    }

    /// All that a file holds, from one snapshot.
    pub(crate) fn to_host(&self) -> Result<(Settings, Arc<Contents>, Edits)> {
        let snapshot = self.pin();
        let contents = in_live_pool(|| snapshot.store.contents())?;
        check_room(&[snapshot.slots * BOOKKEEPING], "the ids")?;
        Ok((self.settings(&snapshot), contents, snapshot.edits()))
    }

    pub(crate) fn settings(&self, snapshot: &Snapshot) -> Settings {
        let Shared { metric, seed, .. } = *self.0;
        Settings { metric, seed, tuned: self.tuned(), built_on: snapshot.built_on }
    }

    pub(crate) fn tuned(&self) -> Option<f32> {
        Some(f32::from_bits(self.0.tuned.load(Ordering::Relaxed) as u32)).filter(|&effort| effort > 0.0)
    }

    pub(crate) fn check_dim(&self, noun: &str, dim: usize) -> Result<()> {
        match self.0.dim {
            wanted if wanted == dim => Ok(()),
            wanted => {
                Err(Error::invalid(format!("{noun} 0 has dimension {dim}, but the index has {wanted}")))
            }
        }
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Index").field(&self.info()).finish()
    }
}
