//! What every back end promises. Each case runs on `cpu` and on `cuda:0`; the filter `cuda` picks
//! the latter. They also run under compute-sanitizer, so each has as little data as shows its point.
//! Those in `large` are too slow for that.

#[path = "../support/mod.rs"]
mod support;

/// Adds functions to a suite, each named after its module and itself.
macro_rules! cases {
    ($suite:expr, $($case:ident),+ $(,)?) => {{
        let module = module_path!().trim_start_matches("contract::");
        $($suite.add(&format!("{module}::{}", stringify!($case)), $case);)+
    }};
}

mod asked;
mod asynchronous;
mod attributes;
mod awkward;
mod batches;
mod churn;
mod effort;
mod files;
mod filters;
mod growth;
mod hamming;
mod input;
mod kinds;
mod knn_graph;
mod large;
mod merge;
mod model;
mod offloaded;
mod radius;
mod recall;
mod removal;
mod shapes;
mod short_codes;
mod streamed;
mod threads;
mod tuning;
mod types;
mod writes;

use std::ops::Range;
use std::process::ExitCode;

use warpwalk::{BuildOptions, Device, Index, Metric, Neighbors, Plan, SearchOptions, Vectors};

use crate::effort::{EFFORT, assert_recall, default_and_walks, describe, walks};
use crate::support::data::Data;
use crate::support::devices::{self, Suite};
use crate::support::oracle::Oracle;

const PLANS: [Plan; 2] = [Plan::Graph, Plan::Exact];

fn main() -> ExitCode {
    let mut suite = Suite::new();
    types::add(&mut suite);
    hamming::add(&mut suite);
    shapes::add(&mut suite);
    awkward::add(&mut suite);
    batches::add(&mut suite);
    recall::add(&mut suite);
    asked::add(&mut suite);
    radius::add(&mut suite);
    knn_graph::add(&mut suite);
    model::add(&mut suite);
    files::add(&mut suite);
    input::add(&mut suite);
    threads::add(&mut suite);
    tuning::add(&mut suite);
    offloaded::add(&mut suite);
    streamed::add(&mut suite);
    short_codes::add(&mut suite);
    filters::add(&mut suite);
    attributes::add(&mut suite);
    asynchronous::add(&mut suite);
    churn::add(&mut suite);
    writes::add(&mut suite);
    removal::add(&mut suite);
    growth::add(&mut suite);
    merge::add(&mut suite);
    kinds::add(&mut suite);
    large::add(&mut suite);
    suite.run()
}

#[track_caller]
fn build(device: Device, metric: Metric, rows: &Data) -> Index {
    let index = Index::build(rows.vectors(), &BuildOptions::new(metric).device(device)).unwrap();
    index.verify().unwrap();
    let info = index.info();
    assert_eq!((info.len, info.dim, info.element), (rows.len(), rows.dim, rows.vectors().element()));
    assert_eq!((info.metric, info.backend), (metric, devices::backend(device)));
    index
}

/// Searches by `plan`, and checks that it was taken.
#[track_caller]
fn search(index: &Index, queries: Vectors<'_>, k: usize, plan: Plan) -> Neighbors {
    let found = index.search(queries, &SearchOptions::new(k).plan(plan)).unwrap();
    assert_eq!((found.plan(), found.backend()), (plan, index.info().backend));
    found
}

/// The exact plan must give the true 10 nearest, and the graph plan at least `floor` of them, both by
/// default and at [`EFFORT`].
#[track_caller]
fn check_plans(index: &Index, oracle: &Oracle, queries: &Data, floor: f64) {
    oracle.assert_exact(&search(index, queries.vectors(), 10, Plan::Exact), 10);
    check_walks(index, oracle, queries, 10, floor);
}

/// The graph must give `floor` of the `k` nearest, both by default and at [`EFFORT`].
#[track_caller]
fn check_walks(index: &Index, oracle: &Oracle, queries: &Data, k: usize, floor: f64) {
    for options in walks(&SearchOptions::new(k), EFFORT) {
        let found = index.search(queries.vectors(), &options).unwrap();
        assert_eq!((found.plan(), found.backend()), (Plan::Graph, index.info().backend));
        assert_recall(oracle.recall(&found, k), floor, index, &options);
    }
}

/// The graph must lead `query` to `id`, both by default and at [`EFFORT`].
#[track_caller]
fn check_first_hit(index: &Index, query: Vectors<'_>, id: u64) {
    for options in walks(&SearchOptions::new(1), EFFORT) {
        let found = index.search(query, &options).unwrap();
        assert_eq!((found.plan(), found.ids(0)), (Plan::Graph, &[id][..]), "{}", describe(index, &options));
    }
}

/// As [`check_plans`], for `options` with a `k` of 10, and also with the plan left to the index.
#[track_caller]
fn check_options(
    index: &Index,
    oracle: &Oracle,
    queries: &Data,
    options: &SearchOptions,
    effort: f32,
    floor: f64,
) {
    let search = |options: &SearchOptions| index.search(queries.vectors(), options).unwrap();
    oracle.assert_exact(&search(&options.clone().plan(Plan::Exact)), 10);
    // A default search aims at 0.95, and a few dozen queries may fall a little short of their mean.
    for (options, slack) in default_and_walks(options, effort).into_iter().zip([0.02, 0.02, 0.0]) {
        assert_recall(oracle.recall(&search(&options), 10), floor - slack, index, &options);
    }
}

/// A sound index, on which every plan gives at least 0.95 of the 10 nearest.
#[track_caller]
fn check_index(index: &Index, oracle: &Oracle, queries: &Data) {
    check_index_at(index, oracle, queries, EFFORT);
}

/// As [`check_index`], for data on which even a good graph needs `effort`.
#[track_caller]
fn check_index_at(index: &Index, oracle: &Oracle, queries: &Data, effort: f32) {
    index.verify().unwrap();
    check_options(index, oracle, queries, &SearchOptions::new(10), effort, 0.95);
}

/// The ids of rows that go by their numbers.
fn ids(rows: Range<usize>) -> Vec<u64> {
    (rows.start as u64..rows.end as u64).collect()
}

/// Adds `range` of `rows` under their numbers, `step` at a time.
#[track_caller]
fn add_rows(index: &Index, rows: &Data, range: Range<usize>, step: usize) {
    for first in range.clone().step_by(step) {
        let part = first..range.end.min(first + step);
        index.add(&ids(part.clone()), rows.slice(part)).unwrap();
    }
}

/// An index of the first `len` of `rows`, in their own element type.
#[track_caller]
fn build_first(device: Device, metric: Metric, rows: &Data, len: usize) -> Index {
    Index::build(rows.slice(0..len), &BuildOptions::new(metric).device(device)).unwrap()
}

#[track_caller]
fn build_and_check(device: Device, metric: Metric, rows: &Data, queries: &Data, floor: f64) {
    check_plans(&build(device, metric, rows), &Oracle::new(metric, rows, queries), queries, floor);
}
