//! A GPU on the simulated driver, with the rows, searches and checks that its tests share.

use std::pin::pin;
use std::sync::Arc;
use std::task::Context;

use crate::cuda::{
    DeviceNeighbors, DeviceQueries, Gpu, Kind, PendingSearch, PreparedSearch, Simulated, Switches,
};
use crate::graph::{Contents, DEGREE, Graph, NO_EDGE, Settings, Stored, spread_entries};
use crate::index::{Index, SearchFuture, SearchOptions, Target};
use crate::types::{ElementType, LoadOptions, Metric, Neighbors, Plan, Result, Rows, Vectors};
use crate::util::sync::sleep_until;
#[cfg(not(loom))]
use crate::{BuildOptions, Builder};

pub(crate) const ROWS: usize = 100;
pub(crate) const DIM: usize = 8;
pub(crate) const K: usize = 4;
pub(crate) const SETTINGS: Settings =
    Settings { metric: Metric::SquaredL2, seed: 0, tuned: None, built_on: crate::Backend::Cpu };

/// A search that is combined with others when it is small.
pub(crate) fn graph(k: usize) -> SearchOptions {
    SearchOptions::new(k).effort(1.0).plan(Plan::Graph)
}

/// A search with several launches, and scratch.
pub(crate) fn exact() -> SearchOptions {
    SearchOptions::new(K).plan(Plan::Exact)
}

/// Rows whose first values count up from `first`. The simulated kernels answer with that value.
pub(crate) fn rows(first: u64, count: usize) -> Vec<f32> {
    (first..).take(count).flat_map(|value| [value as f32; DIM]).collect()
}

/// Searches from host memory, and checks the answers.
pub(crate) fn search(index: &Index, first: u64, count: usize) -> Result<()> {
    index.search(Vectors::new(&rows(first, count), DIM)?, &exact()).map(|found| check(&found, first, count))
}

/// The same, by a walk.
pub(crate) fn walk(index: &Index, k: usize, first: u64, count: usize) -> Result<()> {
    index.search(Vectors::new(&rows(first, count), DIM)?, &graph(k)).map(|found| check(&found, first, count))
}

pub(crate) fn begin(index: &Index, options: &SearchOptions, first: u64, count: usize) -> SearchFuture {
    let dim = index.info().dim;
    let values = Vec::from_iter((first..).take(count).flat_map(|value| vec![value as f32; dim]));
    index.search_async(Vectors::new(&values, dim).unwrap(), options)
}

pub(crate) fn finish(future: SearchFuture) -> Result<Neighbors> {
    let mut future = pin!(future);
    sleep_until(|waker| future.as_mut().poll(&mut Context::from_waker(waker)))
}

pub(crate) fn check(found: &Neighbors, first: u64, count: usize) {
    assert_eq!(found.num_queries(), count);
    for (query, id) in (first..).take(count).enumerate() {
        assert_eq!((found.ids(query), found.distances(query)), (&[id][..], &[id as f32][..]));
    }
}

pub(crate) fn contents(values: &[f32], dim: usize) -> Stored {
    let rows = Rows::copy_of(Vectors::new(values, dim).unwrap()).unwrap();
    let len = values.len() / dim;
    let graph = Graph { edges: vec![NO_EDGE; len * DEGREE], entries: spread_entries(len) };
    Stored::of(Contents { rows, ids: (0..len as u64).collect(), graph }).unwrap()
}

/// A GPU on a simulated driver.
pub(crate) struct Rig {
    pub driver: Arc<Simulated>,
    pub gpu: Arc<Gpu>,
}

impl Rig {
    pub fn new() -> Self {
        Self::open(Simulated::new(), Switches::default())
    }

    #[cfg(not(loom))]
    pub fn with_sync_launches() -> Self {
        Self::open(Simulated::new(), Switches { sync_launches: true, ..Switches::default() })
    }

    pub fn without_pools() -> Self {
        Self::open(Simulated::without_pools(), Switches::default())
    }

    fn open(driver: Arc<Simulated>, switches: Switches) -> Self {
        Self { gpu: Arc::new(Gpu::open(driver.clone(), 0, switches).unwrap()), driver }
    }

    pub fn load(&self, options: &LoadOptions) -> Result<Index> {
        self.place(&contents(&rows(0, ROWS), DIM), options)
    }

    pub fn place(&self, contents: &Stored, options: &LoadOptions) -> Result<Index> {
        Index::place(Target::Cuda(self.gpu.clone()), contents, SETTINGS, options)
    }

    #[cfg(not(loom))]
    pub fn builder(&self, options: &BuildOptions) -> Builder {
        Builder::on(Target::Cuda(self.gpu.clone()), options)
    }

    #[cfg(not(loom))]
    pub fn build(&self, rows: Vectors<'_>, options: &BuildOptions) -> Result<Index> {
        let mut builder = self.builder(options);
        builder.expect_rows(rows.len())?;
        builder.add(None, rows)?;
        builder.finish()
    }

    pub fn index(&self) -> Index {
        self.load(&LoadOptions::new()).unwrap()
    }

    pub fn batch(&self, first: u64, count: usize) -> Batch {
        Batch::new(&self.driver, Kind::Device, &rows(first, count))
    }

    /// Drops the GPU, and requires that nothing was misused. Gives what was leaked.
    #[track_caller]
    pub fn close(self) -> Vec<String> {
        self.gpu.release_orphans();
        drop(self.gpu);
        assert_eq!(self.driver.violations(), [""; 0]);
        self.driver.leaks()
    }

    #[track_caller]
    #[cfg(not(loom))]
    pub fn finish_with(self, index: Index) {
        drop(index);
        self.finish();
    }

    /// Requires that nothing was misused or leaked.
    #[track_caller]
    pub fn finish(self) {
        assert_eq!(self.close(), [""; 0]);
    }
}

/// The caller's arrays for one search.
#[derive(Clone)]
pub(crate) struct Batch {
    pub driver: Arc<Simulated>,
    /// The queries, ids, distances and counts.
    pub addresses: [u64; 4],
    pub expected: Vec<u64>,
}

impl Batch {
    pub fn new(driver: &Arc<Simulated>, kind: Kind, queries: &[f32]) -> Self {
        let expected: Vec<u64> = queries.iter().step_by(DIM).map(|&value| value as u64).collect();
        let answers = |bytes: usize| driver.memory(kind, &vec![0xee; expected.len() * bytes]);
        let addresses =
            [driver.memory(kind, bytemuck::cast_slice(queries)), answers(K * 8), answers(K * 4), answers(4)];
        Self { driver: driver.clone(), addresses, expected }
    }

    pub fn arrays(&self) -> (DeviceQueries, DeviceNeighbors) {
        let [queries, ids, distances, counts] = self.addresses;
        let queries = DeviceQueries::new(queries, self.expected.len(), DIM, ElementType::F32);
        (queries, DeviceNeighbors::new(ids, distances, counts))
    }

    pub fn search_with(
        &self,
        index: &Index,
        options: &SearchOptions,
        stream: usize,
    ) -> Result<PendingSearch> {
        let (queries, neighbors) = self.arrays();
        // SAFETY: the simulated driver checks every handle and access.
        unsafe { index.search_on_stream(queries, neighbors, options, stream) }
    }

    pub fn search(&self, index: &Index, stream: usize) -> Result<PendingSearch> {
        self.search_with(index, &exact(), stream)
    }

    pub fn prepare(&self, index: &Index) -> Result<PreparedSearch> {
        let (queries, neighbors) = self.arrays();
        index.prepare(queries, neighbors, &exact())
    }

    pub fn is_answered(&self) -> bool {
        let ids = self.driver.read::<u64>(self.addresses[1], self.expected.len() * K);
        ids.iter().step_by(K).eq(&self.expected)
    }
}

pub(crate) fn launch(prepared: &mut PreparedSearch, stream: usize) -> Result<()> {
    // SAFETY: the simulated driver checks every handle and access.
    unsafe { prepared.launch(stream) }
}
