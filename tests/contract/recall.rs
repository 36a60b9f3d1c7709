//! The graph, on a set large enough that a walk sees little of it.

use warpwalk::{Device, Metric, Plan, SearchOptions};

use crate::build;
use crate::effort::{EFFORT, describe, walks};
use crate::support::data::Data;
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::Oracle;

pub fn add(suite: &mut Suite) {
    suite.add("large::recall_follows_effort_and_not_batch_size", follows_effort_and_not_batch_size);
}

/// One case, since the build is most of its cost.
fn follows_effort_and_not_batch_size(device: Device) {
    let (rows, queries) = Data::embedded(10_600, 32, 21).split(600);
    let index = build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries).cycled(3 * 600);
    // Each query comes three times, so the large batch weighs them as the small ones do.
    const { assert!(3 * 600 >= LARGE_BATCH) };
    let thrice = queries.cycled(3 * 600);

    // A search for a recall stops so soon on easy data that the wide steps of a small batch add to it.
    for (options, tolerance) in walks(&SearchOptions::new(10), EFFORT).into_iter().zip([0.02, 0.005]) {
        let recall_in_batches = |size: usize| {
            let len = size.max(600);
            let weighted = (0..len).step_by(size).map(|first| {
                let found = index.search(thrice.slice(first..len.min(first + size)), &options).unwrap();
                assert_eq!(found.plan(), Plan::Graph);
                oracle.recall_from(first, &found, 10) * found.num_queries() as f64
            });
            weighted.sum::<f64>() / len as f64
        };
        let sizes = [1, 7, 600, thrice.len()];
        let recalls = sizes.map(recall_in_batches);
        let alike = recalls.iter().all(|recall| *recall >= 0.95 && (recall - recalls[0]).abs() <= tolerance);
        assert!(alike, "recall in batches of {sizes:?} is {recalls:?} {}", describe(&index, &options));
    }

    let [low, high] = [0.01, 4.0].map(|effort| {
        let options = SearchOptions::new(10).plan(Plan::Graph).effort(effort);
        oracle.recall(&index.search(thrice.vectors(), &options).unwrap(), 10)
    });
    assert!(low < high && high >= 0.99, "recall is {low} at effort 0.01, and {high} at 4");
}
