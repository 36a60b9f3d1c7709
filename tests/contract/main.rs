//! What every back end promises. Each case runs on `cpu` and on `cuda:0`; the filter `cuda` picks
//! the latter. They also run under compute-sanitizer, so each has as little data as shows its point.

#[path = "../support/mod.rs"]
mod support;

/// Adds functions to a suite, each named after its module and itself.
macro_rules! cases {
    ($suite:expr, $($case:ident),+ $(,)?) => {{
        let module = module_path!().trim_start_matches("contract::");
        $($suite.add(&format!("{module}::{}", stringify!($case)), $case);)+
    }};
}

mod awkward;
mod batches;
mod files;
mod host_rows;
mod input;
mod recall;
mod shapes;
mod threads;
mod tuning;
mod types;

use std::process::ExitCode;

use warpwalk::{BuildOptions, Device, Index, Metric, Neighbors, Plan, SearchOptions, Vectors};

use crate::support::data::Data;
use crate::support::devices::{self, Suite};
use crate::support::oracle::Oracle;

const PLANS: [Plan; 2] = [Plan::Graph, Plan::Exact];

fn main() -> ExitCode {
    let mut suite = Suite::new();
    types::add(&mut suite);
    shapes::add(&mut suite);
    awkward::add(&mut suite);
    batches::add(&mut suite);
    recall::add(&mut suite);
    files::add(&mut suite);
    input::add(&mut suite);
    threads::add(&mut suite);
    tuning::add(&mut suite);
    host_rows::add(&mut suite);
    suite.run()
}

#[track_caller]
fn build(device: Device, metric: Metric, rows: &Data) -> Index {
    let index = Index::build(rows.vectors(), &BuildOptions::new(metric).device(device)).unwrap();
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

/// The exact plan must give the true 10 nearest, and the graph plan at least `floor` of them.
#[track_caller]
fn check_plans(index: &Index, oracle: &Oracle, queries: &Data, floor: f64) {
    oracle.assert_exact(&search(index, queries.vectors(), 10, Plan::Exact), 10);
    let recall = oracle.recall(&search(index, queries.vectors(), 10, Plan::Graph), 10);
    assert!(recall >= floor, "recall is {recall}, below {floor}, for {:?} on {index:?}", queries.vectors());
}

#[track_caller]
fn build_and_check(device: Device, metric: Metric, rows: &Data, queries: &Data, floor: f64) {
    check_plans(&build(device, metric, rows), &Oracle::new(metric, rows, queries), queries, floor);
}
