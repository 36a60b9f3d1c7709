//! The graph, on a set large enough that a walk sees little of it.

use warpwalk::{Device, Metric, Plan, SearchOptions};

use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::Oracle;
use crate::{build, search};

pub fn add(suite: &mut Suite) {
    suite.add("large::recall_follows_effort_and_not_batch_size", follows_effort_and_not_batch_size);
}

/// One case, since the build is most of its cost.
fn follows_effort_and_not_batch_size(device: Device) {
    let (rows, queries) = Data::embedded(10_600, 32, 21).split(600);
    let index = build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);

    let recall_in_batches = |size: usize| {
        let weighted = (0..600).step_by(size).map(|first| {
            let batch = queries.slice(first..600.min(first + size));
            oracle.recall_from(first, &search(&index, batch, 10, Plan::Graph), 10) * batch.len() as f64
        });
        weighted.sum::<f64>() / 600.0
    };
    let recalls = [1, 7, 600].map(recall_in_batches);
    let alike = recalls.iter().all(|recall| *recall >= 0.95 && (recall - recalls[0]).abs() <= 0.005);
    assert!(alike, "recall in batches of 1, 7 and 600 is {recalls:?}");

    let [low, high] = [0.01, 4.0].map(|effort| {
        let options = SearchOptions::new(10).plan(Plan::Graph).effort(effort);
        oracle.recall(&index.search(queries.vectors(), &options).unwrap(), 10)
    });
    assert!(low < high && high >= 0.99, "recall is {low} at effort 0.01, and {high} at 4");
}
