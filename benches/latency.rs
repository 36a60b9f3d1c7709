//! The time of one query, host to host, through plain `search`.

mod common;

use criterion::{BenchmarkId, Criterion};
use warpwalk::SearchOptions;

use self::common::{Fixture, K};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let fixture = Fixture::new();
    let mut group = criterion.benchmark_group(fixture.name("latency"));
    for effort in [0.5, 1.0, 2.0] {
        let options = SearchOptions::new(K).effort(effort);
        let mut queries = fixture.batches(1);
        group.bench_function(BenchmarkId::new("effort", effort), |bencher| {
            bencher.iter(|| fixture.index.search(queries.next().unwrap(), &options).unwrap());
        });
    }
    group.finish();
    criterion.final_summary();
}
