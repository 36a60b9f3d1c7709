//! The public handle, and what its verbs share.

use std::fmt;
use std::sync::Arc;

use super::known_files::KnownFiles;
use super::pools::in_live_pool;
use super::serving::Desk;
use super::snapshot::Snapshot;
use super::store::Target;
use crate::graph::{DEGREE, Settings, Slots};
use crate::search::DEFAULT_RECALL;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{
    AttributeType, Backend, ElementType, Error, LoadOptions, Metric, Progress, Result, RowType, Vectors,
};
use crate::util::sync::{AtomicU64, Ordering};
use crate::util::{Pin, Published};

/// A nearest-neighbour index. Clones share it, and any number of threads may search and write it at once.
#[derive(Clone)]
pub struct Index(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub row_type: RowType,
    pub metric: Metric,
    pub seed: u64,
    pub placement: LoadOptions,
    /// The bits of the effort that tuning chose, or 0.
    pub tuned: AtomicU64,
    pub snapshot: Published<Snapshot>,
    pub files: KnownFiles,
    pub desk: Desk,
}

/// What an index holds, and where.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub len: usize,
    /// The number of slots that hold a removed row. Later rows take them, and [`Index::compact`] gives them up.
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
    /// The name and type of each attribute.
    pub attributes: Vec<(String, AttributeType)>,
}

impl Info {
    pub(crate) fn new(
        settings: Settings,
        row_type: RowType,
        slots: usize,
        removed: usize,
        backend: Backend,
        attributes: Vec<(String, AttributeType)>,
    ) -> Self {
        let Settings { metric, seed, tuned, built_on } = settings;
        let metric = row_type.metric_as_given(metric);
        let row_type = row_type.as_given();
        Self {
            len: slots - removed,
            removed,
            dim: row_type.dim,
            element: row_type.element,
            metric,
            degree: DEGREE,
            recall: tuned.is_none().then_some(DEFAULT_RECALL),
            effort: tuned.unwrap_or(1.0),
            seed,
            built_on,
            backend,
            attributes,
        }
    }
}

impl Index {
    pub(crate) fn new(snapshot: Snapshot, settings: Settings, placement: &LoadOptions) -> Self {
        let Settings { metric, seed, tuned, .. } = settings;
        Self(Arc::new(Shared {
            row_type: snapshot.store.slots().row_type(),
            metric,
            seed,
            placement: LoadOptions { progress: Progress::default(), ..placement.clone() },
            tuned: AtomicU64::new(tuned.map_or(0, |effort| effort.to_bits().into())),
            snapshot: Published::new(snapshot),
            files: KnownFiles::default(),
            desk: Desk::default(),
        }))
    }

    /// The caller is in a live pool.
    pub(crate) fn place(
        target: Target,
        slots: &dyn Slots,
        settings: Settings,
        options: &LoadOptions,
    ) -> Result<Self> {
        let stage = options.progress.of("load");
        let snapshot = Snapshot::new(
            |life| target.place(slots, settings.metric, options, life, stage),
            settings.built_on,
        )?;
        stage.report(1.0).map(|()| Self::new(snapshot, settings, options))
    }

    /// What the index holds, and where.
    pub fn info(&self) -> Info {
        let snapshot = self.pin();
        let catalog = snapshot.catalog();
        let (backend, attributes) = (snapshot.store.backend(), catalog.columns.schema());
        Info::new(
            self.settings(&snapshot),
            self.0.row_type,
            catalog.len(),
            catalog.removed.len(),
            backend,
            attributes,
        )
    }

    pub(crate) fn pin(&self) -> Pin<'_, Snapshot> {
        self.0.snapshot.pin()
    }

    /// Gives `work` all that a file holds, from one snapshot, in a live pool.
    pub(crate) fn with_slots<T: Send>(
        &self,
        work: impl FnOnce(Settings, &dyn Slots) -> Result<T> + Send,
    ) -> Result<T> {
        let snapshot = self.pin();
        check_room(&[snapshot.catalog().len() * BOOKKEEPING], "the ids")?;
        in_live_pool(|| work(self.settings(&snapshot), snapshot.store.slots()))
    }

    pub(crate) fn settings(&self, snapshot: &Snapshot) -> Settings {
        let Shared { metric, seed, .. } = *self.0;
        Settings { metric, seed, tuned: self.tuned(), built_on: snapshot.built_on }
    }

    pub(crate) fn tuned(&self) -> Option<f32> {
        Some(f32::from_bits(self.0.tuned.load(Ordering::Relaxed) as u32)).filter(|&effort| effort > 0.0)
    }

    /// Whether its metric is the Hamming distance.
    pub(crate) fn is_of_bits(&self) -> bool {
        self.0.row_type.is_of_bits()
    }

    /// Checks the values of `queries`, and gives them to `search` in the form that the index measures, in a live pool.
    pub(crate) fn with_queries<R: Send>(
        &self,
        queries: Vectors<'_>,
        search: impl FnOnce(Vectors<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        in_live_pool(|| {
            queries.check_values("query row").and_then(|()| queries.with_bits(self.is_of_bits(), 0, search))
        })
    }

    /// `dim` is as a caller gives it.
    pub(crate) fn check_dim(&self, noun: &str, dim: usize) -> Result<()> {
        match self.0.row_type.as_given().dim {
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
