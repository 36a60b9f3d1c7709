//! The public handle: checks each call, then hands it to the back end that holds the index.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::contents::{Contents, Settings, first_repeat};
use crate::cpu::CpuIndex;
use crate::cuda::{self, CudaIndex, DeviceNeighbors, DeviceQueries, Gpu, PendingSearch, PreparedSearch};
use crate::device::Backend;
use crate::error::{Error, Result};
use crate::format;
use crate::graph::{DEGREE, MAX_ROWS};
use crate::metric::Metric;
use crate::neighbors::Neighbors;
use crate::options::{BuildOptions, LoadOptions, SearchOptions};
use crate::plan::Request;
use crate::sync::{AtomicU64, Ordering};
use crate::trace::span;
use crate::tune::{self, Tuning};
use crate::vectors::{ElementType, Vectors};

const DEFAULT_EFFORT: f32 = 1.0;

/// A nearest-neighbour index. Clones share it, and any number of threads may search it at once.
#[derive(Clone)]
pub struct Index(Arc<Snapshot>);

struct Snapshot {
    len: usize,
    dim: usize,
    element: ElementType,
    metric: Metric,
    seed: u64,
    built_on: Backend,
    /// The bits of the default effort, which tuning changes under running searches.
    effort: AtomicU64,
    store: Store,
}

enum Store {
    Cpu(CpuIndex),
    Cuda(Arc<CudaIndex>),
}

impl Store {
    fn backend(&self) -> Backend {
        match self {
            Self::Cpu(_) => Backend::Cpu,
            Self::Cuda(index) => index.backend(),
        }
    }
}

/// What an index holds, and where.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub len: usize,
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
        if ids.len() != rows.len() {
            return Err(Error::invalid(format!("there are {} ids for {} rows", ids.len(), rows.len())));
        }
        if let Some((first, again)) = first_repeat(ids) {
            return Err(Error::invalid(format!("row {again} repeats id {} of row {first}", ids[again])));
        }
        Self::build_from(Some(ids), rows, options)
    }

    fn build_from(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        let (len, dim, element) = (rows.len(), rows.dim(), rows.element());
        let _span = span!("build", rows = len, dim);
        check_len(len)?;
        // Each back end checks the values itself: a GPU does so on the way in, at no cost.
        let store = match cuda::select(options.placement.device)? {
            Some(gpu) => Store::Cuda(Arc::new(CudaIndex::build(gpu, ids, rows, options)?)),
            None => Store::Cpu(CpuIndex::build(ids, rows, options)?),
        };
        options.progress.report(1.0);
        let BuildOptions { metric, seed, .. } = *options;
        let settings = Settings { metric, seed, effort: DEFAULT_EFFORT, built_on: store.backend() };
        Ok(Self::new(len, dim, element, settings, store))
    }

    fn new(len: usize, dim: usize, element: ElementType, settings: Settings, store: Store) -> Self {
        let Settings { metric, seed, effort, built_on } = settings;
        let effort = AtomicU64::new(effort.to_bits().into());
        Self(Arc::new(Snapshot { len, dim, element, metric, seed, built_on, effort, store }))
    }

    /// Opens a file written by [`save`](Self::save), on any back end. A cut or altered file is an error.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let _span = span!("load");
        let gpu = cuda::select(options.device)?;
        let (settings, contents) = format::read(path.as_ref())?;
        Self::place(gpu, Arc::new(contents), settings, options)
    }

    /// Makes an index with the same rows and graph on another device. With
    /// [`keep_host_copy`](LoadOptions::keep_host_copy), this moves an index off a GPU that has faulted.
    pub fn copy_to(&self, options: &LoadOptions) -> Result<Self> {
        let _span = span!("copy_to");
        Self::place(cuda::select(options.device)?, self.contents()?, self.settings(), options)
    }

    pub(crate) fn place(
        gpu: Option<Arc<Gpu>>,
        contents: Arc<Contents>,
        settings: Settings,
        options: &LoadOptions,
    ) -> Result<Self> {
        let rows = contents.rows.view();
        let (len, dim, element) = (rows.len(), rows.dim(), rows.element());
        let store = match gpu {
            Some(gpu) => Store::Cuda(Arc::new(CudaIndex::upload(gpu, contents, &settings, options)?)),
            None => Store::Cpu(CpuIndex::new(contents, &settings)),
        };
        Ok(Self::new(len, dim, element, settings, store))
    }

    /// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("save");
        format::write(path.as_ref(), &self.settings(), &*self.contents()?)
    }

    /// Finds the nearest rows to each of `queries`, which may have any element type.
    pub fn search(&self, queries: Vectors<'_>, options: &SearchOptions) -> Result<Neighbors> {
        let _span = span!("search", queries = queries.len());
        let request = self.request(queries.dim(), options)?;
        queries.check_values("query row")?;
        match &self.0.store {
            Store::Cpu(index) => Ok(index.search(queries, &request)),
            Store::Cuda(index) => index.search(queries, &request),
        }
    }

    /// Finds about the least effort at which `queries` get the share `recall` of their `k` true nearest
    /// rows, and makes it the default. `recall` is above 0 and at most 1, and a tie counts as a hit.
    ///
    /// Every clone sees the new default, and [`save`](Self::save) and [`copy_to`](Self::copy_to) keep it.
    /// A search that is already prepared keeps its own. Any recall can be reached, since large efforts
    /// take the exact plan. Use several hundred queries like your real ones, and the device that will
    /// serve them. It costs one exact search of them and about ten others.
    pub fn tune(&self, queries: Vectors<'_>, k: usize, recall: f64) -> Result<Tuning> {
        let _span = span!("tune", queries = queries.len());
        let tuning = tune::tune(self, queries, k, recall)?;
        self.0.effort.store(tuning.effort.to_bits().into(), Ordering::Relaxed);
        Ok(tuning)
    }

    /// Queues a search on `stream`, a `CUstream` or `cudaStream_t` of the index's GPU, and returns
    /// without waiting. The [`gpu`](crate::gpu) module has an example.
    ///
    /// Device, pool and pinned memory work. Managed and pageable memory, another GPU's, and an array that
    /// is misaligned, overlaps another or overruns its allocation are refused before anything is queued.
    /// So is a stream that is capturing: see [`prepare`](Self::prepare). The index may be dropped at
    /// once; dropping its last handle waits for the search.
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
        let request = self.request(queries.dim, options)?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.on_gpu()?.search_on_stream(queries, neighbors, &request, options.timed, stream) }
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
        let request = self.request(queries.dim, options)?;
        self.on_gpu()?.prepare(queries, neighbors, &request)
    }

    /// What the index holds, and where.
    pub fn info(&self) -> Info {
        let Snapshot { len, dim, element, ref store, .. } = *self.0;
        let Settings { metric, seed, effort, built_on } = self.settings();
        Info { len, dim, element, metric, degree: DEGREE, effort, seed, built_on, backend: store.backend() }
    }

    fn settings(&self) -> Settings {
        let effort = f32::from_bits(self.0.effort.load(Ordering::Relaxed) as u32);
        Settings { metric: self.0.metric, seed: self.0.seed, effort, built_on: self.0.built_on }
    }

    fn request(&self, dim: usize, options: &SearchOptions) -> Result<Request> {
        let (request, wanted) = (options.checked(self.settings().effort)?, self.0.dim);
        if dim != wanted {
            return Err(Error::invalid(format!(
                "query row 0 has dimension {dim}, but the index has {wanted}"
            )));
        }
        Ok(request)
    }

    fn on_gpu(&self) -> Result<&Arc<CudaIndex>> {
        match &self.0.store {
            Store::Cuda(index) => Ok(index),
            Store::Cpu(_) => Err(Error::invalid("the index is on the CPU, so it cannot search GPU memory")),
        }
    }

    fn contents(&self) -> Result<Arc<Contents>> {
        match &self.0.store {
            Store::Cpu(index) => Ok(index.contents()),
            Store::Cuda(index) => index.contents(),
        }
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
