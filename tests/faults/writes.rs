//! Filters and writes, as searches whose answers stay on the GPU see them.

use warpwalk::{Filter, Plan};

use crate::arrays::Arrays;
use crate::cuda::{self, must};
use crate::support::data::Data;
use crate::{BATCHES, K, build, by_graph, data, search};

/// Half of the rows and queries lie far from the rest, so a walk among the other half meets none.
fn two_regions() -> (Data, Data) {
    let (rows, queries) = data();
    let moved =
        |data: Data| data.map(|row, column, x| if row % 2 == 1 && column == 0 { x + 100.0 } else { x });
    (moved(rows), moved(queries))
}

pub fn a_stream_search_settles_what_its_walk_cannot() {
    cuda::start();
    let (rows, all) = two_regions();
    let stream = cuda::stream();
    let index = build(&rows);
    let even = Filter::allow((0..rows.len() as u64).step_by(2));
    let agree = |options, queries: &Data| {
        let arrays = Arrays::on_device(queries);
        let expected = index.search(queries.vectors(), &options).unwrap();
        let scanned = arrays.search(&index, &options, stream).unwrap().scanned().unwrap();
        assert!(
            scanned > 0 && scanned == expected.scanned(),
            "{scanned}, but {} from the host",
            expected.scanned()
        );
        arrays.assert_hold(&expected);
        assert_eq!(expected.plan(), Plan::Graph);
        expected
    };
    for queries in BATCHES.map(|batch| all.pick(0..batch)) {
        let found = agree(by_graph().filter(&even), &queries);
        let exact = index.search(queries.vectors(), &by_graph().plan(Plan::Exact).filter(&even)).unwrap();
        assert!((1..queries.len()).step_by(2).all(|far| found.ids(far) == exact.ids(far)));
    }

    // Too few for upkeep, so they stay in the graph.
    let around =
        index.search(all.slice(0..1), &warpwalk::SearchOptions::new(60 * K).plan(Plan::Exact)).unwrap();
    index.remove(&around.ids(0)[..59 * K]).unwrap();
    assert_eq!(index.info().removed, 59 * K);
    for queries in BATCHES.map(|batch| all.pick(0..batch)) {
        assert_eq!(agree(by_graph(), &queries).ids(0), &around.ids(0)[59 * K..]);
    }

    let own = |query: u64| match query % 3 {
        0 => even.clone(),
        1 => Filter::allow(query..query + 50),
        _ => Filter::deny([query]),
    };
    for queries in BATCHES.map(|batch| all.pick(0..batch)) {
        let each = by_graph().filter_each(&Vec::from_iter((0..queries.len() as u64).map(own)));
        let arrays = Arrays::on_device(&queries);
        arrays.search(&index, &each, stream).unwrap().wait().unwrap();
        arrays.assert_hold(&index.search(queries.vectors(), &each).unwrap());
    }
}

pub fn a_prepared_search_counts_what_each_launch_scans() {
    cuda::start();
    let stream = cuda::stream();
    // Rows of two values have no codes, so they take the exact scan.
    for dim in [64, 2] {
        let (rows, all) = Data::embedded(20_000 + BATCHES[1], dim, 1).split(BATCHES[1]);
        let index = build(&rows);
        for near in BATCHES.map(|batch| all.pick(0..batch)) {
            let arrays = Arrays::on_device(&near);
            let mut prepared = arrays.prepare(&index);
            for outliers in [5, 0, 1] {
                let queries = near.map(|row, _, x| if row < outliers { 1000.0 * x } else { x });
                let expected = search(&index, &queries);
                arrays.ask(&queries);
                // SAFETY: the stream and the arrays stay, and the launch is waited for.
                unsafe {
                    prepared.launch(stream).unwrap();
                    must!(cuStreamSynchronize(stream));
                }
                arrays.assert_hold(&expected);
                assert_eq!([prepared.scanned().unwrap(), expected.scanned()], [outliers; 2]);
            }
        }
    }
}

pub fn a_prepared_search_keeps_its_snapshot_through_writes() {
    cuda::start();
    let (rows, queries) = data();
    let stream = cuda::stream();
    let index = build(&rows);
    let arrays = Arrays::on_device(&queries);
    let add =
        |query: usize| index.add(&[(rows.len() + query) as u64], queries.slice(query..query + 1)).unwrap();
    (0..3).for_each(add);
    index.remove(&[0]).unwrap();
    let mut prepared = arrays.prepare(&index);
    let before = search(&index, &queries);
    let mut assert_unchanged = || {
        arrays.ask(&queries);
        // SAFETY: the stream and the arrays stay, and the launch is waited for.
        unsafe {
            prepared.launch(stream).unwrap();
            must!(cuStreamSynchronize(stream));
        }
        arrays.assert_hold(&before);
    };
    (3..200).for_each(add);
    index.remove(before.ids(500)).unwrap();
    assert_unchanged();
    // Enough for the slots that it reads to be vacated and filled again.
    for first in (1000..rows.len() / 2).step_by(500) {
        let ids = Vec::from_iter(first as u64..first as u64 + 500);
        index.upsert(&ids, rows.slice(first - 1000..first - 500)).unwrap();
    }
    assert_unchanged();
    index.compact().unwrap();
    assert_unchanged();
    let after = search(&index, &queries);
    assert!(after.ids(100)[0] == rows.len() as u64 + 100 && !after.ids(500).contains(&before.ids(500)[0]));
}
