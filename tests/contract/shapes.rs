//! Dimensions, row counts and `k`, at their edges.

use warpwalk::{Device, ElementType, Metric, Plan, SearchOptions};

use crate::effort::{EFFORT, assert_recall, default_and_walks};
use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build, build_and_check, search};

pub fn add(suite: &mut Suite) {
    for dim in [1, 3, 127, 129, 384, 1000, 4096, 8192] {
        suite.add(&format!("shapes::dimension_{dim}"), move |device| dimension(device, dim));
    }
    for len in [1, 2, 65, 101] {
        suite.add(&format!("shapes::rows_{len}"), move |device| few_rows(device, len));
    }
    for k in [1, 100, 1025, 5000] {
        suite.add(&format!("shapes::k_{k}"), move |device| any_k(device, k));
    }
    cases!(suite, no_rows, no_queries, k_above_the_row_count, widest_rows_of_extreme_bytes);
}

/// Each element type has its own row width in bytes, so each is tried, and the metrics take turns.
fn dimension(device: Device, dim: usize) {
    let (rows, queries) = Data::embedded(if dim < 1000 { 308 } else { 158 }, dim, 4).split(8);
    for (element, metric) in ELEMENTS.into_iter().zip(METRICS.into_iter().cycle()) {
        build_and_check(device, metric, &rows.stored_as(element), &queries.stored_as(element), 0.95);
    }
}

fn few_rows(device: Device, len: usize) {
    let (rows, queries) = Data::normal(len + 5, 128, 5).split(5);
    for metric in METRICS {
        let index = build(device, metric, &rows);
        let oracle = Oracle::new(metric, &rows, &queries);
        oracle.assert_exact(&index.search(queries.vectors(), &SearchOptions::new(10)).unwrap(), 10);
        crate::check_plans(&index, &oracle, &queries, 0.95);
    }
}

fn any_k(device: Device, k: usize) {
    let (rows, queries) = Data::embedded(k + 1003, 16, 6).split(3);
    let index = build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    oracle.assert_exact(&search(&index, queries.vectors(), k, Plan::Exact), k);
    for options in default_and_walks(&SearchOptions::new(k), EFFORT) {
        let found = index.search(queries.vectors(), &options).unwrap();
        assert!((0..3).all(|query| found.ids(query).len() == k), "{options:?} gave too few hits");
        assert_recall(oracle.recall(&found, k), 0.95, &index, &options);
    }
    let walked = index.search(queries.vectors(), &SearchOptions::new(k).plan(Plan::Graph)).unwrap();
    assert_eq!(walked.plan(), if k <= 2048 { Plan::Graph } else { Plan::Exact });
}

fn no_rows(device: Device) {
    let queries = Data::normal(2, 3, 7);
    for metric in METRICS {
        let index = build(device, metric, &Data::new(Vec::new(), 3));
        for plan in PLANS {
            let found = index.search(queries.vectors(), &SearchOptions::new(10).plan(plan)).unwrap();
            assert_eq!((found.num_queries(), found.ids(0), found.ids(1)), (2, &[][..], &[][..]));
        }
    }
}

fn no_queries(device: Device) {
    let rows = Data::normal(40, 3, 8);
    let index = build(device, Metric::SquaredL2, &rows);
    for plan in PLANS {
        assert_eq!(
            index.search(rows.slice(0..0), &SearchOptions::new(10).plan(plan)).unwrap().num_queries(),
            0
        );
    }
}

fn k_above_the_row_count(device: Device) {
    let (rows, queries) = Data::normal(11, 16, 9).split(3);
    let index = build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    for (k, plan) in [(100, Plan::Graph), (100, Plan::Exact), (16_384, Plan::Exact)] {
        oracle.assert_exact(&search(&index, queries.vectors(), k, plan), k);
    }
}

/// The largest sums that 8-bit rows can make.
fn widest_rows_of_extreme_bytes(device: Device) {
    let signs = Data::normal(3, 8192, 10).map(|row, _, x| 9.0 * (x + 5.5 * (row as f32 - 1.0)).signum());
    for element in [ElementType::I8, ElementType::U8] {
        let rows = signs.stored_as(element);
        for metric in METRICS {
            build_and_check(device, metric, &rows, &rows, 0.95);
        }
    }
}
