//! Many threads, one index.

use std::sync::Barrier;
use std::thread;

use warpwalk::{BuildOptions, Device, Error, Index, LoadOptions, Metric, Neighbors, SearchOptions, Vectors};

use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::{PLANS, build, build_and_check, search};

const fn shareable<T: Clone + Send + Sync>() {}

const _: () = {
    shareable::<Index>();
    shareable::<Neighbors>();
    shareable::<Error>();
    shareable::<Vectors<'_>>();
    shareable::<(BuildOptions, LoadOptions, SearchOptions)>();
};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        first_searches_at_once_answer_as_serial_ones,
        builds_run_side_by_side,
        a_clone_outlives_its_source
    );
}

fn first_searches_at_once_answer_as_serial_ones(device: Device) {
    const THREADS: usize = 8;
    let (rows, queries) = Data::embedded(616, 24, 34).split(16);
    let index = build(device, Metric::SquaredL2, &rows);
    // Each thread has its own batch size and k, and the plans take turns.
    let calls = |thread: usize| -> Vec<Neighbors> {
        let call = |i: usize| {
            search(&index, queries.slice(i..i + 1 + thread), 1 + 5 * thread, PLANS[(thread + i) % 2])
        };
        (0..4).map(call).collect()
    };
    let start = Barrier::new(THREADS);
    let together = thread::scope(|scope| {
        let (start, calls) = (&start, &calls);
        let spawn = |thread| {
            scope.spawn(move || {
                start.wait();
                calls(thread)
            })
        };
        std::array::from_fn::<_, THREADS, _>(spawn).map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, std::array::from_fn(calls));
}

fn builds_run_side_by_side(device: Device) {
    thread::scope(|scope| {
        for dim in [5, 20, 70] {
            let (rows, queries) = Data::embedded(208, dim, 35).split(8);
            scope.spawn(move || build_and_check(device, Metric::SquaredL2, &rows, &queries, 0.95));
        }
    });
}

fn a_clone_outlives_its_source(device: Device) {
    let rows = Data::normal(100, 8, 36);
    let clone = thread::scope(|scope| {
        scope.spawn(|| build(device, Metric::SquaredL2, &rows).clone()).join().unwrap()
    });
    for plan in PLANS {
        assert_eq!(search(&clone, rows.slice(42..43), 1, plan).ids(0), [42]);
    }
}
