//! The public handle: checks each call, then hands it to the back end that holds the index.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::contents::{Contents, Edits, Settings, first_repeat};
use crate::cuda::{self, DeviceNeighbors, DeviceQueries, Gpu, PendingSearch, PreparedSearch};
use crate::device::Backend;
use crate::error::{Error, Result};
use crate::format;
use crate::graph::{DEGREE, MAX_ROWS};
use crate::metric::Metric;
use crate::neighbors::Neighbors;
use crate::options::{BuildOptions, LoadOptions, SearchOptions};
use crate::plan::Request;
use crate::published::{Pin, Published};
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::sync::{AtomicU64, Ordering};
use crate::trace::span;
use crate::tune::{self, Tuning};
use crate::vectors::{ElementType, Vectors};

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
    tuned: AtomicU64,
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
    /// The effort of a search that names none.
    pub effort: f32,
    /// The seed that the index was built with.
    pub seed: u64,
    /// The back end that built the index.
    pub built_on: Backend,
    /// The back end that holds the index.
    pub backend: Backend,
}

impl Index {
    /// Indexes `rows`. A row's id is its number, from 0.
    pub fn build(rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        Self::build_from(None, rows, options)
    }

    /// Indexes `rows` under the caller's `ids`: one for each row, and no two alike.
    pub fn build_with_ids(ids: &[u64], rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        check_ids(ids, rows)?;
        Self::build_from(Some(ids), rows, options)
    }

    fn build_from(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        let _span = span!("build", rows = rows.len(), dim = rows.dim());
        check_len(rows.len())?;
        let (store, effort) = Store::build(cuda::select(options.placement.device)?, ids, rows, options)?;
        options.progress.report(1.0)?;
        let BuildOptions { metric, seed, .. } = *options;
        let settings = Settings { metric, seed, effort, tuned: false, built_on: store.backend() };
        Ok(Self::new(store, rows, settings, &Edits::default(), &options.placement))
    }

    /// `store` holds `rows`.
    fn new(
        store: Store,
        rows: Vectors<'_>,
        settings: Settings,
        edits: &Edits,
        placement: &LoadOptions,
    ) -> Self {
        let Settings { metric, seed, effort, tuned, built_on } = settings;
        let tuned = AtomicU64::new(if tuned { effort.to_bits().into() } else { 0 });
        let snapshot = Published::new(Snapshot::new(store, rows.len(), edits, effort, built_on));
        let dim = rows.dim();
        let element = rows.element();
        let placement = placement.clone();
        Self(Arc::new(Shared { dim, element, metric, seed, placement, tuned, snapshot }))
    }

    /// Opens a file written by [`save`](Self::save), on any back end. A cut or altered file is an error.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let _span = span!("load");
        let gpu = cuda::select(options.device)?;
        let (settings, contents, edits) = format::read(path.as_ref())?;
        Self::place(gpu, Arc::new(contents), settings, &edits, options)
    }

    /// Makes an index with the same rows and graph on another device; later writes to one do not change the
    /// other. With [`keep_host_copy`](LoadOptions::keep_host_copy), this moves an index off a GPU that has faulted.
    pub fn copy_to(&self, options: &LoadOptions) -> Result<Self> {
        let _span = span!("copy_to");
        let gpu = cuda::select(options.device)?;
        let (settings, contents, edits) = self.to_host()?;
        Self::place(gpu, contents, settings, &edits, options)
    }

    pub(crate) fn place(
        gpu: Option<Arc<Gpu>>,
        contents: Arc<Contents>,
        settings: Settings,
        edits: &Edits,
        options: &LoadOptions,
    ) -> Result<Self> {
        let store = Store::place(gpu, contents.clone(), &settings, options)?;
        Ok(Self::new(store, contents.rows.view(), settings, edits, options))
    }

    /// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("save");
        let (settings, contents, edits) = self.to_host()?;
        format::write(path.as_ref(), &settings, &contents, &edits)
    }

    /// Finds the nearest rows to each of `queries`, which may have any element type. On a GPU, the
    /// calling thread stays busy while it waits, since a wake-up takes longer than a small search.
    pub fn search(&self, queries: Vectors<'_>, options: &SearchOptions) -> Result<Neighbors> {
        let _span = span!("search", queries = queries.len());
        let snapshot = self.pin();
        let request = self.request(&snapshot, queries.dim(), options)?;
        queries.check_values("query row")?;
        snapshot.search(queries, &request, &options.filters)
    }

    /// Finds about the least effort at which `queries` get the share `recall` of their `k` true nearest
    /// rows, and makes it the default. `recall` is above 0 and at most 1, and a tie counts as a hit.
    ///
    /// Every clone sees the new default, and writes, [`save`](Self::save) and [`copy_to`](Self::copy_to) keep it.
    /// A search that is already prepared keeps its own. Any recall can be reached, since large efforts
    /// take the exact plan. Use several hundred queries like your real ones, and the device that will
    /// serve them. It costs one exact search of them and about ten others.
    pub fn tune(&self, queries: Vectors<'_>, k: usize, recall: f64) -> Result<Tuning> {
        let _span = span!("tune", queries = queries.len());
        let tuning = tune::tune(self, queries, k, recall)?;
        self.0.tuned.store(tuning.effort.to_bits().into(), Ordering::Relaxed);
        Ok(tuning)
    }

    /// Queues a search on `stream`, a `CUstream` or `cudaStream_t` of the index's GPU, and returns
    /// without waiting, except that a filter's first use on a snapshot looks up and uploads its ids.
    /// The [`gpu`](crate::gpu) module has an example.
    ///
    /// Device, pool and pinned memory work. Managed and pageable memory, another GPU's, and an array that
    /// is misaligned, overlaps another or overruns its allocation are refused before anything is queued.
    /// So is a stream that is capturing: see [`prepare`](Self::prepare). The index may be dropped at
    /// once; dropping its last handle, or a write that replaces what the search reads, waits for the search.
    ///
    /// # Safety
    /// `stream` is live. Until the search has ended, the four arrays stay allocated, and nothing else
    /// writes the queries or touches the answers.
    pub unsafe fn search_on_stream(
        &self,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        options: &SearchOptions,
        stream: usize,
    ) -> Result<PendingSearch> {
        let _span = span!("search_on_stream", queries = queries.len);
        let snapshot = self.pin();
        let request = self.request(&snapshot, queries.dim, options)?;
        let index = snapshot.store.on_gpu()?;
        let among = snapshot.selection(&options.filters)?;
        // SAFETY: the caller's promise is the same.
        unsafe { index.search_on_stream(queries, neighbors, &request, among.as_ref(), options.timed, stream) }
    }

    /// Checks the arrays and sets up all that a search of them needs, so that it can be launched any
    /// number of times, or captured in a CUDA graph. It waits for the set-up.
    pub fn prepare(
        &self,
        queries: DeviceQueries,
        neighbors: DeviceNeighbors,
        options: &SearchOptions,
    ) -> Result<PreparedSearch> {
        let _span = span!("prepare", queries = queries.len);
        let snapshot = self.pin();
        let request = self.request(&snapshot, queries.dim, options)?;
        let index = snapshot.store.on_gpu()?;
        index.prepare(queries, neighbors, &request, snapshot.selection(&options.filters)?)
    }

    /// What the index holds, and where.
    pub fn info(&self) -> Info {
        let Shared { dim, element, .. } = &*self.0;
        let snapshot = self.pin();
        let Settings { metric, seed, effort, built_on, .. } = self.settings(&snapshot);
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
            effort,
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
        Ok((self.settings(&snapshot), snapshot.store.contents()?, snapshot.edits()))
    }

    fn settings(&self, snapshot: &Snapshot) -> Settings {
        let chosen = f32::from_bits(self.0.tuned.load(Ordering::Relaxed) as u32);
        let tuned = chosen > 0.0;
        let Shared { metric, seed, .. } = &*self.0;
        let effort = if tuned { chosen } else { snapshot.effort };
        Settings { metric: *metric, seed: *seed, effort, tuned, built_on: snapshot.built_on }
    }

    pub(crate) fn request(
        &self,
        snapshot: &Snapshot,
        dim: usize,
        options: &SearchOptions,
    ) -> Result<Request> {
        let request = options.checked(self.settings(snapshot).effort)?;
        self.check_dim("query row", dim).map(|()| request)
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

pub(crate) fn check_ids(ids: &[u64], rows: Vectors<'_>) -> Result<()> {
    if ids.len() != rows.len() {
        return Err(Error::invalid(format!("there are {} ids for {} rows", ids.len(), rows.len())));
    }
    match first_repeat(ids) {
        Some((first, again)) => {
            Err(Error::invalid(format!("row {again} repeats id {} of row {first}", ids[again])))
        }
        None => Ok(()),
    }
}

pub(crate) fn check_len(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        return Err(Error::invalid(format!("there are {rows} rows, past the limit of {MAX_ROWS}")));
    }
    Ok(())
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Index").field(&self.info()).finish()
    }
}
