//! Faults that show only among tens of thousands of rows. Too slow to run under a sanitizer.
//! Most are of independent values, on which even a good graph needs more than the least effort.

use warpwalk::Metric::{InnerProduct, SquaredL2};
use warpwalk::{Device, ElementType, Plan, SearchOptions};

use crate::effort::{EFFORT, assert_recall, default_and_walks, describe};
use crate::filters::{check_allowing_all, check_filter, check_shares, check_tenants};
use crate::growth::check_replacement;
use crate::kinds::{check, check_duplicates, check_each_blob, check_split};
use crate::removal::check_heavy_deletion;
use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{add_rows, build, build_first, check_index, search};

pub fn add(suite: &mut Suite) {
    for element in [ElementType::F32, ElementType::I8] {
        suite.add(&format!("large::self_matches_{element}"), move |device| self_matches(device, element));
    }
    for sigma in [0.0, 0.4, 1.0] {
        suite.add(&format!("large::norms_skewed_by_{sigma}"), move |device| {
            let rows = Data::normal(rows_for(device, 50_000) + 100, 96, 130);
            let (rows, queries) = rows.with_skewed_norms(sigma, 131).split(100);
            let most = if sigma == 0.0 { 16.0 } else { 4.0 };
            check(device, InnerProduct, &rows, &queries, effort_for(device, most / 3.0, most));
        });
    }
    cases!(
        suite,
        duplicates,
        ten_thousand_copies,
        far_apart_clusters,
        thousands_of_far_clusters,
        tight_clusters_far_apart,
        any_batch_and_any_filter,
        one_far_blob_allowed,
        large_k,
        heavy_deletion,
        replacing_everything,
        thousands_added_at_once,
    );
}

/// The rows for a case that is meant to have `len`. A CPU would take minutes to build them all.
fn rows_for(device: Device, len: usize) -> usize {
    if device == Device::Cpu { len.min(12_000) } else { len }
}

/// The effort to pin where [`rows_for`] gives a GPU more rows, which take a longer walk.
fn effort_for(device: Device, on_cpu: f32, on_gpu: f32) -> f32 {
    if device == Device::Cpu { on_cpu } else { on_gpu }
}

fn self_matches(device: Device, element: ElementType) {
    let len = rows_for(device, 200_000);
    let rows = Data::blobs(len, 384, 50, 1.0, 0.5, 132).unit();
    let rows =
        if element == ElementType::I8 { rows.map(|_, _, x| 12.0 * x).stored_as(element) } else { rows };
    let index = build(device, InnerProduct, &rows);
    let queries = rows.pick((0..len).step_by(len / 1000));
    // Other cases hold the exact plan to the oracle, which would take minutes here.
    let best = search(&index, queries.vectors(), 1, Plan::Exact);
    for options in default_and_walks(&SearchOptions::new(10), effort_for(device, EFFORT, 6.0)) {
        let found = index.search(queries.vectors(), &options).unwrap();
        let right = (0..1000).filter(|&query| found.ids(query)[0] == best.ids(query)[0]).count();
        assert!(right >= 990, "{right} of 1,000 rows find their best {}", describe(&index, &options));
    }
}

fn duplicates(device: Device) {
    let rows = Data::normal(rows_for(device, 20_000), 256, 133);
    check_duplicates(device, SquaredL2, &rows, 5, 100, effort_for(device, 8.0, 16.0));
}

fn ten_thousand_copies(device: Device) {
    for metric in METRICS {
        check_duplicates(device, metric, &Data::embedded(4000, 32, 134).unit(), 1, 10_000, EFFORT);
    }
}

fn far_apart_clusters(device: Device) {
    check_each_blob(device, 200, 200, 32, 10);
}

fn thousands_of_far_clusters(device: Device) {
    check_each_blob(device, 2500, 16, 32, 2);
    check_each_blob(device, rows_for(device, 150_000) / 60, 60, 32, 4);
}

fn tight_clusters_far_apart(device: Device) {
    let rows = Data::blobs(rows_for(device, 50_000), 32, 4, 1000.0, 0.01, 135);
    check_split(device, SquaredL2, &rows, 100, effort_for(device, EFFORT, 4.0));
}

/// One case, since the build is most of its cost.
fn any_batch_and_any_filter(device: Device) {
    let (rows, queries) = Data::normal(rows_for(device, 100_000) + 512, 64, 136).split(512);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    let huge = if device == Device::Cpu { 1024 } else { 70_000 };
    let repeated = queries.cycled(huge);
    let recall_in_batches = |size: usize| {
        let weighted = (0..512).step_by(size).map(|first| {
            let batch = queries.slice(first..512.min(first + size));
            oracle.recall_from(first, &search(&index, batch, 10, Plan::Graph), 10) * batch.len() as f64
        });
        weighted.sum::<f64>() / 512.0
    };
    let found = search(&index, repeated.vectors(), 10, Plan::Graph);
    let best = search(&index, queries.vectors(), 10, Plan::Exact);
    oracle.assert_exact(&best, 10);
    let hits = |query: usize| found.ids(query).iter().filter(|id| best.ids(query % 512).contains(id)).count();
    let in_one = (0..huge).map(hits).sum::<usize>() as f64 / (10 * huge) as f64;
    let recalls = [1, 511, 512].map(recall_in_batches);
    let alike = recalls.iter().all(|recall| *recall >= 0.95 && (recall - in_one).abs() <= 0.01);
    assert!(alike, "recall in batches of 1, 511 and 512 is {recalls:?}, and {in_one} in one of {huge}");

    let queries = queries.pick(0..56);
    check_allowing_all(&index, &queries);
    let effort = effort_for(device, 4.0, 12.0);
    check_shares(&index, &rows, &queries, effort);
    check_tenants(&index, &rows, &queries, effort);
}

fn one_far_blob_allowed(device: Device) {
    let (rows, queries) = Data::blobs(rows_for(device, 100_000) + 40, 64, 10, 10.0, 1.0, 137).split(40);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    let effort = effort_for(device, EFFORT, 6.0);
    check_filter(&index, &oracle, &queries, effort, |id| id % 10 == 3);
    check_filter(&index, &oracle, &queries, effort, |id| id % 10 < 5);
    check_filter(&index, &oracle, &queries, effort, |id| id < 5);
}

fn large_k(device: Device) {
    let (rows, queries) = Data::normal(20_000 + 20, 32, 138).split(20);
    let effort = 4.0;
    let index = check(device, SquaredL2, &rows, &queries, effort);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    for k in [1025, 5000, 16_384] {
        oracle.assert_exact(&search(&index, queries.vectors(), k, Plan::Exact), k);
        for options in default_and_walks(&SearchOptions::new(k), effort) {
            let recall = oracle.recall(&index.search(queries.vectors(), &options).unwrap(), k);
            assert_recall(recall, 0.95, &index, &options);
        }
    }
}

fn heavy_deletion(device: Device) {
    check_heavy_deletion(device, 20_000, 2.0);
}

fn replacing_everything(device: Device) {
    check_replacement(device, rows_for(device, 100_000) / 2, 32, effort_for(device, EFFORT, 2.0));
}

/// The added rows form blobs of their own, so they must find each other within one call.
fn thousands_added_at_once(device: Device) {
    let built = 12_000;
    let all = 17_000;
    let blobs = Data::blobs(all + 100, 32, 2, 30.0, 1.0, 139);
    let (rows, queries) = Data::embedded(all + 100, 32, 140)
        .map(|row, column, x| if row < built { x } else { blobs.row(row)[column] })
        .split(100);
    let index = build_first(device, SquaredL2, &rows, built);
    add_rows(&index, &rows, built..all, all);
    check_index(&index, &Oracle::new(SquaredL2, &rows, &queries), &queries);
}
