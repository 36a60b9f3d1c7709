//! The throughput of batches, host to host: checks and copies included.

mod common;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use warpwalk::SearchOptions;

use self::common::{Fixture, K, QUERIES};

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let fixture = Fixture::new();
    let options = SearchOptions::new(K);
    let mut group = criterion.benchmark_group(fixture.name("host_path"));
    group.sampling_mode(SamplingMode::Flat);
    for size in [10, 100, 1000, QUERIES] {
        let mut batches = fixture.batches(size);
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(BenchmarkId::new("batch", size), |bencher| {
            bencher.iter(|| fixture.index.search(batches.next().unwrap(), &options).unwrap());
        });
    }
    group.finish();
    criterion.final_summary();
}
