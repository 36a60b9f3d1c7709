//! A card that really is full.

use warpwalk::gpu::peak_build_bytes;
use warpwalk::{Advice, ElementType, Error, ErrorKind, Index, Plan, SearchOptions};

use crate::support::data::Data;
use crate::support::oracle::Oracle;
use crate::{K, assert_says, build, by_graph, cuda, data, on_gpu, search};

/// The unit in which the driver takes memory, for us and for its own tables.
const PAGE: usize = 2 << 20;

/// Takes every page that is left.
fn fill_the_card() -> Vec<u64> {
    let mut taken = Vec::new();
    for pages in (0..18).rev().map(|power| 1 << power) {
        taken.extend(std::iter::from_fn(|| cuda::try_allocate(pages * PAGE)));
    }
    taken
}

/// `free_before` was free before the call, and `unusable` is what the driver calls free on a full card.
#[track_caller]
fn assert_clean_shortfall(error: &Error, free_before: usize, unusable: usize) {
    assert_eq!((error.kind(), error.advice()), (ErrorKind::OutOfMemory, Advice::Retry), "{error}");
    let shortfall = error.shortfall().unwrap_or_else(|| panic!("no shortfall in: {error}"));
    assert!(shortfall.wanted + unusable + 2 * PAGE > shortfall.free, "there was room: {error}");
    assert_says(error, &format!("{} bytes were wanted", shortfall.wanted));
    assert_says(error, &format!("{} free", shortfall.free));
    let free = cuda::free_bytes();
    assert!(free + PAGE >= free_before, "{free} of {free_before} bytes came back after: {error}");
}

pub fn a_build_fails_cleanly_until_its_estimate_is_free() {
    const STEPS: usize = 12;
    cuda::start();
    let rows = Data::embedded(200_000, 96, 2);
    // The driver's own memory for our kernels is no part of the estimate.
    drop(build(&rows));
    let peak = peak_build_bytes(rows.len(), rows.dim, ElementType::F32).unwrap();
    let mut steps = [(); STEPS].map(|()| cuda::allocate(peak / STEPS / PAGE * PAGE)).into_iter();
    let taken = fill_the_card();
    let unusable = cuda::free_bytes();

    // With more room each time, the build fails at a later allocation.
    let index = loop {
        cuda::free(steps.next().unwrap_or_else(|| panic!("the estimate of {peak} bytes is not enough")));
        let free = cuda::free_bytes();
        match Index::build(rows.vectors(), &on_gpu()) {
            Ok(index) => break index,
            Err(error) => assert_clean_shortfall(&error, free, unusable),
        }
    };
    assert!(steps.len() < STEPS - 1, "the first build had room, so none failed");
    taken.into_iter().for_each(cuda::free);
    let queries = rows.pick(0..16);
    let oracle = Oracle::new(index.info().metric, &rows, &queries);
    oracle
        .assert_exact(&index.search(queries.vectors(), &SearchOptions::new(K).plan(Plan::Exact)).unwrap(), K);
    assert!(oracle.recall(&search(&index, &queries), K) > 0.8);
}

pub fn a_search_fails_cleanly_and_then_succeeds() {
    cuda::start();
    let (rows, queries) = data();
    // This makes the pooled stream, and leaves no scratch behind.
    search(&build(&rows), &queries);
    let index = build(&rows);
    let taken = fill_the_card();
    let unusable = cuda::free_bytes();
    let error = index.search(queries.vectors(), &by_graph()).map(drop).unwrap_err();
    assert_clean_shortfall(&error, unusable, unusable);

    taken.into_iter().for_each(cuda::free);
    let oracle = Oracle::new(index.info().metric, &rows, &queries);
    assert!(oracle.recall(&search(&index, &queries), K) > 0.8);
}

pub fn a_write_fails_cleanly_and_then_succeeds() {
    cuda::start();
    let (rows, queries) = data();
    let index = build(&rows);
    let ids = Vec::from_iter(1 << 40..(1 << 40) + queries.len() as u64);
    index.remove(&[0]).unwrap();
    let before = search(&index, &queries);
    let taken = fill_the_card();
    let unusable = cuda::free_bytes();
    assert_clean_shortfall(&index.add(&ids, queries.vectors()).unwrap_err(), unusable, unusable);
    assert_clean_shortfall(&index.compact().unwrap_err(), unusable, unusable);
    assert!(search(&index, &queries) == before);
    // So many would set off a rebuild, if there were room for one.
    let removed = index.remove(&Vec::from_iter(1..rows.len() as u64 / 2)).unwrap();
    assert!(index.info().removed > removed);

    taken.into_iter().for_each(cuda::free);
    index.add(&ids, queries.vectors()).unwrap();
    assert_eq!(search(&index, &queries).ids(0)[0], ids[0]);
    index.verify().unwrap();
}
