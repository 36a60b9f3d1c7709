//! A search service whose threads go on answering while its index is rebuilt and swapped.
//!
//! ```sh
//! cargo run --release --example service          # on the GPU, if there is one
//! cargo run --release --example service -- cpu
//! ```

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use warpwalk::{BuildOptions, Device, Index, Metric, Neighbors, Result, SearchOptions, Vectors};

const ROWS: u64 = 20_000;
const DIM: usize = 32;
const CLIENTS: u64 = 4;
const EDITIONS: u64 = 4;

/// An `Index` is a shared handle, so the lock is held only to copy or replace it.
struct Service(RwLock<Index>);

impl Service {
    fn search(&self, query: &[f32]) -> Result<Neighbors> {
        // The clone keeps this index alive through a swap.
        let index = self.0.read().unwrap().clone();
        index.search(Vectors::new(query, DIM)?, &SearchOptions::new(10))
    }

    /// Returns the old index, so that it is freed outside the lock.
    fn swap(&self, index: Index) -> Index {
        std::mem::replace(&mut self.0.write().unwrap(), index)
    }
}

/// Stands in for a model's embedding of an item.
fn embed(item: u64) -> [f32; DIM] {
    let mut topic = Rng::with_seed(item % 100);
    let mut own = Rng::with_seed(ROWS + item);
    std::array::from_fn(|_| topic.f32() + 0.3 * own.f32())
}

/// Every edition has the same items under new ids, so a hit shows which one it came from.
fn build(edition: u64, device: Device) -> Result<Index> {
    let ids: Vec<u64> = (0..ROWS).map(|item| edition * ROWS + item).collect();
    let values: Vec<f32> = (0..ROWS).flat_map(embed).collect();
    let options = BuildOptions::new(Metric::SquaredL2).device(device);
    Index::build_with_ids(&ids, Vectors::new(&values, DIM)?, &options)
}

struct Answer {
    edition: u64,
    is_right: bool,
    took: Duration,
}

/// Looks up random items, each by its own embedding, until told to stop.
fn client(service: &Service, stop: &AtomicBool, mut random: Rng) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    while !stop.load(Ordering::Relaxed) {
        let item = random.u64(..ROWS);
        let query = embed(item);
        let start = Instant::now();
        let found = service.search(&query)?;
        let took = start.elapsed();
        let ids = found.ids(0);
        let edition = ids[0] / ROWS;
        assert!(ids.iter().all(|id| id / ROWS == edition), "an answer mixes two indexes");
        answers.push(Answer { edition, is_right: ids[0] % ROWS == item, took });
    }
    Ok(answers)
}

fn publish_editions(service: &Service, device: Device) -> Result<()> {
    for edition in 1..EDITIONS {
        drop(service.swap(build(edition, device)?));
        thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    let first = build(0, device)?;
    println!("serving {ROWS} rows on {} to {CLIENTS} threads", first.info().backend);
    let service = &Service(RwLock::new(first));
    let stop = &AtomicBool::new(false);

    let answers = thread::scope(|scope| {
        let spawn = |seed| scope.spawn(move || client(service, stop, Rng::with_seed(seed)));
        let clients: Vec<_> = (0..CLIENTS).map(spawn).collect();
        let published = publish_editions(service, device);
        stop.store(true, Ordering::Relaxed);
        published.and(clients.into_iter().map(|client| client.join().unwrap()).collect::<Result<Vec<_>>>())
    })?;

    for edition in 0..EDITIONS {
        let own = || answers.iter().flatten().filter(|answer| answer.edition == edition);
        let mut times: Vec<Duration> = own().map(|answer| answer.took).collect();
        times.sort_unstable();
        let all = times.len();
        let right = own().filter(|answer| answer.is_right).count();
        let [p50, p99] = [50, 99].map(|percent| times.get(all * percent / 100).copied().unwrap_or_default());
        println!(
            "index {edition}: {all} answers, {right} with their item first; p50 {p50:.0?}, p99 {p99:.0?}"
        );
    }
    Ok(())
}
