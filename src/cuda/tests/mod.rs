//! The production code, run over the simulated driver. `tests/loom.sh` runs the models.

#[cfg(not(loom))]
mod capture;
#[cfg(not(loom))]
mod combining;
#[cfg(not(loom))]
mod faults;
#[cfg(not(loom))]
mod host_rows;
#[cfg(loom)]
mod models;
#[cfg(not(loom))]
mod pointers;
#[cfg(not(loom))]
mod streams;
#[cfg(not(loom))]
mod sweep;
#[cfg(not(loom))]
mod transfers;
#[cfg(not(loom))]
mod writes;

use std::sync::Arc;

use super::combiner::{self, Combiner, Pace};
use super::simulated::{Kind, Simulated};
use super::{CudaIndex, DeviceNeighbors, DeviceQueries, Gpu, PendingSearch, PreparedSearch};
use crate::contents::{Contents, Settings};
use crate::graph::{DEGREE, Graph, NO_EDGE, spread_entries};
use crate::plan::Request;
use crate::vectors::Rows;
use crate::{ElementType, Index, LoadOptions, Metric, Neighbors, Plan, Result, SearchOptions, Vectors};

const ROWS: usize = 100;
const DIM: usize = 8;
const K: usize = 4;
const SETTINGS: Settings =
    Settings { metric: Metric::SquaredL2, seed: 0, effort: 1.0, tuned: false, built_on: crate::Backend::Cpu };

/// A search that is combined with others when it is small.
const GRAPH: Request = Request { k: K, effort: 1.0, plan: Some(Plan::Graph) };

fn kind(room: usize) -> combiner::Kind {
    combiner::Kind { request: GRAPH, element: ElementType::F32, among: 0, room }
}

/// A search with several launches, and scratch.
fn exact() -> SearchOptions {
    SearchOptions::new(K).plan(Plan::Exact)
}

/// Rows whose first values count up from `first`. The simulated kernels answer with that value.
fn rows(first: u64, count: usize) -> Vec<f32> {
    (first..).take(count).flat_map(|value| [value as f32; DIM]).collect()
}

/// Searches from host memory, and checks the answers.
fn search(index: &Index, first: u64, count: usize) -> Result<()> {
    index.search(Vectors::new(&rows(first, count), DIM)?, &exact()).map(|found| check(&found, first, count))
}

/// The same, below the public handle.
fn walk(index: &CudaIndex, request: &Request, first: u64, count: usize) -> Result<()> {
    index
        .search(Vectors::new(&rows(first, count), DIM)?, request, None)
        .map(|found| check(&found, first, count))
}

fn check(found: &Neighbors, first: u64, count: usize) {
    assert_eq!(found.num_queries(), count);
    for (query, id) in (first..).take(count).enumerate() {
        assert_eq!((found.ids(query), found.distances(query)), (&[id][..], &[id as f32][..]));
    }
}

fn contents(values: &[f32], dim: usize) -> Arc<Contents> {
    let rows = Rows::copy_of(Vectors::new(values, dim).unwrap());
    let len = values.len() / dim;
    let graph = Graph { edges: vec![NO_EDGE; len * DEGREE], entries: spread_entries(len) };
    Arc::new(Contents { rows, ids: (0..len as u64).collect(), graph })
}

/// A GPU on a simulated driver.
struct Rig {
    driver: Arc<Simulated>,
    gpu: Arc<Gpu>,
}

impl Rig {
    fn new() -> Self {
        Self::open(false)
    }

    fn open(sync_launches: bool) -> Self {
        let driver = Simulated::new();
        Self { gpu: Arc::new(Gpu::open(driver.clone(), 0, sync_launches).unwrap()), driver }
    }

    fn load(&self, options: &LoadOptions) -> Result<Index> {
        Index::place(
            Some(self.gpu.clone()),
            contents(&rows(0, ROWS), DIM),
            SETTINGS,
            &Default::default(),
            options,
        )
    }

    fn paced(&self, pace: Pace) -> Result<Arc<CudaIndex>> {
        let contents = contents(&rows(0, ROWS), DIM);
        let mut index = CudaIndex::upload(self.gpu.clone(), contents, &SETTINGS, &LoadOptions::new())?;
        index.combiner = Combiner::new(pace);
        Ok(Arc::new(index))
    }

    fn index(&self) -> Index {
        self.load(&LoadOptions::new()).unwrap()
    }

    fn batch(&self, first: u64, count: usize) -> Batch {
        Batch::new(&self.driver, Kind::Device, &rows(first, count))
    }

    /// Drops the GPU, and requires that nothing was misused. Gives what was leaked.
    #[track_caller]
    fn close(self) -> Vec<String> {
        self.gpu.release_orphans();
        drop(self.gpu);
        assert_eq!(self.driver.violations(), [""; 0]);
        self.driver.leaks()
    }

    /// Requires that nothing was misused or leaked.
    #[track_caller]
    fn finish(self) {
        assert_eq!(self.close(), [""; 0]);
    }
}

/// The caller's arrays for one search.
#[derive(Clone)]
struct Batch {
    driver: Arc<Simulated>,
    /// The queries, ids, distances and counts.
    addresses: [u64; 4],
    expected: Vec<u64>,
}

impl Batch {
    fn new(driver: &Arc<Simulated>, kind: Kind, queries: &[f32]) -> Self {
        let expected: Vec<u64> = queries.iter().step_by(DIM).map(|&value| value as u64).collect();
        let answers = |bytes: usize| driver.memory(kind, &vec![0xee; expected.len() * bytes]);
        let addresses =
            [driver.memory(kind, bytemuck::cast_slice(queries)), answers(K * 8), answers(K * 4), answers(4)];
        Self { driver: driver.clone(), addresses, expected }
    }

    fn arrays(&self) -> (DeviceQueries, DeviceNeighbors) {
        let [queries, ids, distances, counts] = self.addresses;
        let queries = DeviceQueries::new(queries, self.expected.len(), DIM, ElementType::F32);
        (queries, DeviceNeighbors::new(ids, distances, counts))
    }

    fn search_with(&self, index: &Index, options: &SearchOptions, stream: usize) -> Result<PendingSearch> {
        let (queries, neighbors) = self.arrays();
        // SAFETY: the simulated driver checks every handle and access.
        unsafe { index.search_on_stream(queries, neighbors, options, stream) }
    }

    fn search(&self, index: &Index, stream: usize) -> Result<PendingSearch> {
        self.search_with(index, &exact(), stream)
    }

    fn prepare(&self, index: &Index) -> Result<PreparedSearch> {
        let (queries, neighbors) = self.arrays();
        index.prepare(queries, neighbors, &exact())
    }

    fn is_answered(&self) -> bool {
        let ids = self.driver.read::<u64>(self.addresses[1], self.expected.len() * K);
        ids.iter().step_by(K).eq(&self.expected)
    }
}

fn launch(prepared: &mut PreparedSearch, stream: usize) -> Result<()> {
    // SAFETY: the simulated driver checks every handle and access.
    unsafe { prepared.launch(stream) }
}
