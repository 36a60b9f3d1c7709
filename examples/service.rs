//! A tokio service: each tenant searches its own rows, while a writer replaces them and makes that durable.
//!
//! ```sh
//! cargo run --release --example service          # on the GPU, if there is one
//! cargo run --release --example service -- cpu
//! ```

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio::task::{JoinSet, spawn_blocking};
use warpwalk::{
    Attributes, BuildOptions, Device, ErrorKind, Index, Neighbors, Result, SearchOptions, Vectors, col,
};

const ROWS: u64 = 20_000;
const DIM: usize = 32;
const TENANTS: u64 = 4;
const CLIENTS: u64 = 1000;
const RUN: Duration = Duration::from_secs(2);

struct Service {
    index: Index,
    file: PathBuf,
    /// Calls that have one filter share launches, so each tenant's is kept.
    options: Vec<SearchOptions>,
}

impl Service {
    async fn search(&self, tenant: u64, query: &[f32]) -> Result<Neighbors> {
        loop {
            match self.index.search_async(Vectors::new(query, DIM)?, &self.options[tenant as usize]).await {
                Err(error) if error.kind() == ErrorKind::Busy => {
                    tokio::time::sleep(Duration::from_millis(1)).await
                }
                found => return found,
            }
        }
    }

    /// Writes block, so they run off the runtime's threads. The rows keep their attributes.
    async fn replace(self: Arc<Self>, items: Range<u64>) -> Result<()> {
        let write = move || {
            let rows = Vec::from_iter(items.clone().flat_map(embed));
            self.index.upsert(&Vec::from_iter(items), Vectors::new(&rows, DIM)?)?;
            self.index.save_changes(&self.file)
        };
        spawn_blocking(write).await.expect("a write never panics")
    }
}

/// Stands in for a model's embedding of an item.
fn embed(item: u64) -> [f32; DIM] {
    let mut topic = Rng::with_seed(item % 101);
    let mut own = Rng::with_seed(ROWS + item);
    std::array::from_fn(|_| topic.f32() + 0.3 * own.f32())
}

/// Looks up random items, each by its own embedding. Gives each call's time, and whether its item came first.
async fn client(service: Arc<Service>, mut random: Rng, end: Instant) -> Result<Vec<(Duration, bool)>> {
    let mut calls = Vec::new();
    while Instant::now() < end {
        let item = random.u64(..ROWS);
        let start = Instant::now();
        let found = service.search(item % TENANTS, &embed(item)).await?;
        assert!(found.ids(0).iter().all(|id| id % TENANTS == item % TENANTS), "a hit is another tenant's");
        calls.push((start.elapsed(), found.ids(0)[0] == item));
    }
    Ok(calls)
}

#[tokio::main(worker_threads = 3)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    let rows = Vec::from_iter((0..ROWS).flat_map(embed));
    let attributes = Attributes::new().integers("tenant", (0..ROWS).map(|item| (item % TENANTS) as i64));
    let build = BuildOptions::default().device(device);
    let index = Index::build_with_attributes(None, Vectors::new(&rows, DIM)?, &attributes, &build)?;
    println!("serving {ROWS} rows on {} to {CLIENTS} clients", index.info().backend);
    let folder = tempfile::tempdir()?;
    let options = (0..TENANTS as i64).map(|tenant| SearchOptions::new(10).filter(&col("tenant").eq(tenant)));
    let service =
        Arc::new(Service { index, file: folder.path().join("items.warpwalk"), options: options.collect() });

    let end = Instant::now() + RUN;
    let clients =
        JoinSet::from_iter((0..CLIENTS).map(|seed| client(service.clone(), Rng::with_seed(seed), end)));
    let mut writes = 0;
    while Instant::now() < end {
        let first = 10 * writes % ROWS;
        service.clone().replace(first..first + 10).await?;
        writes += 1;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    let mut calls = clients.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    calls.sort_unstable();
    let right = calls.iter().filter(|(_, is_right)| *is_right).count();
    let [p50, p99] = [50, 99].map(|percent| calls[calls.len() * percent / 100].0);
    println!(
        "{} answers in {RUN:?}, {right} with their item first; p50 {p50:.0?}, p99 {p99:.0?}",
        calls.len()
    );
    println!("{writes} writes were made durable meanwhile");
    Ok(())
}
