//! Many threads, one index.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use warpwalk::{
    BuildOptions, Device, Error, Filter, Index, LoadOptions, Metric, Neighbors, SearchOptions, Vectors,
};

use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::Oracle;
use crate::{PLANS, add_rows, build, build_and_check, build_first, check_index, ids, search};

const fn shareable<T: Clone + Send + Sync>() {}

const _: () = {
    shareable::<Index>();
    shareable::<Neighbors>();
    shareable::<Filter>();
    shareable::<Error>();
    shareable::<Vectors<'_>>();
    shareable::<(BuildOptions, LoadOptions, SearchOptions)>();
};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        first_searches_at_once_answer_as_serial_ones,
        builds_run_side_by_side,
        a_clone_outlives_its_source,
        searches_see_whole_writes_only,
        writers_lose_nothing,
        writes_from_a_rayon_pool_end,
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
        let start = &start;
        let calls = &calls;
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

/// Each write moves all of the 8 rows nearest the query, so their distances tell which write they are from.
fn searches_see_whole_writes_only(device: Device) {
    const WRITES: usize = 24;
    let index = build(device, Metric::SquaredL2, &Data::normal(300, 8, 42).map(|_, _, x| x + 30.0));
    let origin = Data::new(vec![0.0; 8], 8);
    let moved = |write: usize| {
        Data::new(vec![0.0; 64], 8).map(|row, column, _| if row == column { write as f32 } else { 0.0 })
    };
    let near = ids(1000..1008);
    let done = AtomicUsize::new(1);
    index.add(&near, moved(1).vectors()).unwrap();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for write in 2..=WRITES {
                index.upsert(&near, moved(write).vectors()).unwrap();
                done.store(write, Ordering::SeqCst);
            }
        });
        let watch = |plan| loop {
            let last = writer.is_finished();
            let written = done.load(Ordering::SeqCst);
            let found = search(&index, origin.vectors(), 8, plan);
            let mut hits = found.ids(0).to_vec();
            let distances = found.distances(0);
            hits.sort_unstable();
            assert!(hits == near && distances[0] == distances[7], "half a write: {found:?}");
            assert!(distances[0] >= (written * written) as f32, "write {written} is not seen: {found:?}");
            if last {
                break;
            }
        };
        thread::scope(|scope| PLANS.into_iter().for_each(|plan| _ = scope.spawn(move || watch(plan))));
    });
}

fn writers_lose_nothing(device: Device) {
    let (rows, queries) = Data::embedded(410, 8, 43).split(10);
    let index = build_first(device, Metric::SquaredL2, &rows, 200);
    thread::scope(|scope| {
        for writer in 0..4 {
            let index = index.clone();
            let rows = &rows;
            scope.spawn(move || {
                add_rows(&index, rows, 200 + 50 * writer..250 + 50 * writer, 10);
                assert_eq!(index.remove(&ids(5 * writer..5 * writer + 5)).unwrap(), 5);
            });
        }
    });
    assert_eq!(index.ids().unwrap(), ids(20..400));
    check_index(&index, &Oracle::new(Metric::SquaredL2, &rows, &queries).among(|id| id >= 20), &queries);
}

/// A pool's thread that waits inside one write takes up the next.
fn writes_from_a_rayon_pool_end(device: Device) {
    use rayon::prelude::*;

    let rows = Data::embedded(900, 8, 77);
    let index = build_first(device, Metric::SquaredL2, &rows, 300);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let add = |part: usize| add_rows(&index, &rows, 300 + 50 * part..350 + 50 * part, 50);
    pool.install(|| (0..12).into_par_iter().with_max_len(1).for_each(add));
    assert_eq!(index.ids().unwrap(), ids(0..900));
}
