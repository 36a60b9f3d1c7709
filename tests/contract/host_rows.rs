//! Indexes whose full rows stay in host memory.

use warpwalk::{BuildOptions, Device, Index, LoadOptions, Metric, Plan};

use crate::files::saved;
use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build, check_plans, check_walks, search};

pub fn add(suite: &mut Suite) {
    cases!(suite, every_type_is_built_and_searched, a_large_batch_of_bytes, tiny_indexes_are_copied);
}

fn build_on_host(device: Device, metric: Metric, rows: &Data) -> Index {
    Index::build(rows.vectors(), &BuildOptions::new(metric).device(device).rows_on_host(true)).unwrap()
}

fn copy_on_host(device: Device, index: &Index) -> Index {
    index.copy_to(&LoadOptions::new().device(device).rows_on_host(true)).unwrap()
}

fn every_type_is_built_and_searched(device: Device) {
    let (rows, queries) = Data::embedded(310, 19, 61).split(10);
    // Both 8-bit types come under squared L2, where rows on the device would be their own codes.
    let metrics = [METRICS[1], METRICS[2], Metric::SquaredL2, Metric::SquaredL2];
    for (element, metric) in ELEMENTS.into_iter().zip(metrics) {
        let rows = rows.stored_as(element);
        let queries = queries.stored_as(element);
        let built = build_on_host(device, metric, &rows);
        let usual = build(device, metric, &rows);
        assert!(saved(&built) == saved(&usual), "the files of {element} differ");
        check_plans(&built, &Oracle::new(metric, &rows, &queries), &queries, 0.95);
        let copy = copy_on_host(device, &usual);
        for plan in PLANS {
            let [found, again] = [&built, &copy].map(|index| search(index, queries.vectors(), 10, plan));
            assert_eq!(found, again);
        }
    }
}

fn a_large_batch_of_bytes(device: Device) {
    let (rows, queries) = Data::embedded(900, 32, 62).split(600);
    let rows = rows.stored_as(ELEMENTS[3]);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries.stored_as(ELEMENTS[3])).cycled(LARGE_BATCH);
    let batch = queries.cycled(LARGE_BATCH).stored_as(ELEMENTS[3]);
    check_walks(&build_on_host(device, Metric::SquaredL2, &rows), &oracle, &batch, 10, 0.95);
}

fn tiny_indexes_are_copied(device: Device) {
    for len in [0, 1, 3] {
        let built = build_on_host(device, Metric::SquaredL2, &Data::normal(len, 5, 63));
        let found = search(&copy_on_host(device, &built), Data::normal(1, 5, 64).vectors(), 9, Plan::Exact);
        assert_eq!(found.ids(0).len(), len);
    }
}
