//! The kinds of data that defeat graphs. Each must be right with default settings, on the graph too.

use warpwalk::Metric::{Cosine, InnerProduct, SquaredL2};
use warpwalk::{Device, ElementType, Index, Metric, Plan, SearchOptions};

use crate::effort::{EFFORT, default_and_walks, describe, walks};
use crate::support::data::Data;
use crate::support::devices::{Suite, sized};
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build, check_first_hit, check_index, check_index_at, check_walks, search};

/// For independent values in dozens of dimensions, where a row is hardly nearer to its neighbours than to
/// the rest.
const NOISE_EFFORT: f32 = 2.0;

pub fn add(suite: &mut Suite) {
    for dim in [1, 3, 127, 4096] {
        suite.add(&format!("kinds::dimension_{dim}"), move |device| {
            let effort = if dim <= 3 { EFFORT } else { NOISE_EFFORT };
            check_split(device, SquaredL2, &Data::normal(sized(1024) + 20, dim, 110), 20, effort);
        });
    }
    for metric in METRICS {
        suite.add(&format!("kinds::tight_clusters_far_apart_{metric}"), move |device| {
            check_split(device, metric, &Data::blobs(sized(2400) + 40, 32, 4, 1000.0, 0.1, 111), 40, EFFORT);
        });
        suite.add(&format!("kinds::a_few_huge_values_{metric}"), move |device| {
            a_few_huge_values(device, metric)
        });
        suite.add(&format!("kinds::one_huge_column_{metric}"), move |device| {
            let rows = Data::normal(sized(2000) + 40, 24, 112);
            let sign = |x: f32| 1e4 * x.signum();
            check_split(
                device,
                metric,
                &rows.map(|_, column, x| if column == 5 { sign(x) } else { x }),
                40,
                EFFORT,
            );
        });
    }
    cases!(
        suite,
        tiny_sets_are_exact,
        duplicates,
        an_outlier,
        far_apart_clusters,
        skewed_norms,
        zero_rows_under_cosine,
        half_precision_cancellation,
        a_large_offset,
    );
}

/// Indexes `data` but for its last `queries` rows, and searches for those.
#[track_caller]
pub fn check_split(device: Device, metric: Metric, data: &Data, queries: usize, effort: f32) {
    let (rows, queries) = data.split(queries);
    check(device, metric, &rows, &queries, effort);
}

#[track_caller]
pub fn check(device: Device, metric: Metric, rows: &Data, queries: &Data, effort: f32) -> Index {
    let index = build(device, metric, rows);
    check_index_at(&index, &Oracle::new(metric, rows, queries), queries, effort);
    index
}

fn tiny_sets_are_exact(device: Device) {
    for len in [1, 2, 65, 101] {
        let (rows, queries) = Data::normal(len + 5, 128, 113).split(5);
        let index = build(device, SquaredL2, &rows);
        let oracle = Oracle::new(SquaredL2, &rows, &queries);
        for plan in PLANS {
            oracle.assert_exact(&search(&index, queries.vectors(), 10, plan), 10);
        }
    }
}

/// The first `repeated` of `len` rows come `copies` times each, and a query for one gets only its copies.
pub fn check_duplicates(
    device: Device,
    metric: Metric,
    distinct: &Data,
    repeated: usize,
    copies: usize,
    effort: f32,
) {
    let (distinct, others) = distinct.split(30);
    let mut sources: Vec<usize> =
        (0..distinct.len()).chain((0..repeated).cycle().take(repeated * (copies - 1))).collect();
    fastrand::Rng::with_seed(114).shuffle(&mut sources);
    let index = check(device, metric, &distinct.pick(sources.iter().copied()), &others, effort);
    for k in [10, 100] {
        for options in default_and_walks(&SearchOptions::new(k), effort) {
            let found = index.search(distinct.slice(0..repeated), &options).unwrap();
            for query in 0..repeated {
                let own = found.ids(query).iter().filter(|&&id| sources[id as usize] == query).count();
                assert_eq!(own, k, "copies of row {query} {}", describe(&index, &options));
            }
        }
    }
}

fn duplicates(device: Device) {
    check_duplicates(
        device,
        SquaredL2,
        &Data::normal(sized(1500) + 30, 32, 115),
        sized(5),
        100,
        NOISE_EFFORT,
    );
}

fn an_outlier(device: Device) {
    let (rows, queries) = Data::normal(sized(5000) + 30, 16, 116).split(30);
    let outlier = sized(1234);
    let rows = rows.map(|row, _, x| if row == outlier { x + 1000.0 } else { x });
    let index = check(device, SquaredL2, &rows, &queries, EFFORT);
    assert_eq!(search(&index, rows.slice(outlier..outlier + 1), 1, Plan::Exact).ids(0), [outlier as u64]);
    check_first_hit(&index, rows.slice(outlier..outlier + 1), outlier as u64);
}

/// No blob may be lost: each is given `per_blob` queries, and they must reach the recall by themselves.
pub fn check_each_blob(device: Device, blobs: usize, size: usize, dim: usize, per_blob: usize) {
    let (rows, queries) =
        Data::blobs(blobs * (size + per_blob), dim, blobs, 100.0, 1.0, 117).split(blobs * per_blob);
    let index = build(device, SquaredL2, &rows);
    for blob in 0..blobs {
        // The blobs are so far apart that the oracle need only see this one.
        let blob_rows = || (blob..rows.len()).step_by(blobs);
        let queries = queries.pick((blob..queries.len()).step_by(blobs));
        let oracle = Oracle::new(SquaredL2, &rows.pick(blob_rows()), &queries);
        let oracle = oracle.with_ids(&blob_rows().map(|row| row as u64).collect::<Vec<_>>());
        for options in walks(&SearchOptions::new(10), EFFORT) {
            let found = index.search(queries.vectors(), &options).unwrap();
            assert_eq!(found.plan(), Plan::Graph);
            let recall = oracle.recall(&found, 10);
            assert!(recall >= 0.95, "recall is {recall} in blob {blob} {}", describe(&index, &options));
        }
    }
}

fn far_apart_clusters(device: Device) {
    check_each_blob(device, sized(40), 80, 32, 6);
}

fn skewed_norms(device: Device) {
    for sigma in [0.0, 0.25, 1.0] {
        check_split(
            device,
            InnerProduct,
            &Data::normal(sized(3000) + 60, 48, 118).with_skewed_norms(sigma, 119),
            60,
            NOISE_EFFORT,
        );
    }
}

fn zero_rows_under_cosine(device: Device) {
    let rows = Data::normal(sized(5000) + 40, 256, 120).map(|row, _, x| if row % 100 == 7 { 0.0 } else { x });
    // This much noise gives a good graph a recall of 0.76 at effort 1.
    check_split(device, Cosine, &rows, 40, 6.0);
}

fn half_precision_cancellation(device: Device) {
    let (rows, queries) = Data::blobs(sized(10_000) + 40, 10, 5, 10.0, 0.1, 121).split(40);
    let own = rows.pick(0..20).stored_as(ElementType::F16);
    let rows = rows.stored_as(ElementType::F16);
    let index = check(device, SquaredL2, &rows, &queries.stored_as(ElementType::F16), EFFORT);
    check_index(&index, &Oracle::new(SquaredL2, &rows, &own), &own);
}

fn a_large_offset(device: Device) {
    let (rows, queries) = Data::normal(sized(5000) + 50, 3, 122).map(|_, _, x| 4e6 + 100.0 * x).split(50);
    let index = check(device, SquaredL2, &rows, &queries, EFFORT);
    check_walks(&index, &Oracle::new(SquaredL2, &rows, &queries), &queries, 10, 0.99);
}

fn a_few_huge_values(device: Device, metric: Metric) {
    let huge = |row: usize, column| row.is_multiple_of(97) && column == row % 24;
    let (rows, queries) = Data::normal(sized(2000) + 40, 24, 123)
        .map(|row, column, x| if huge(row, column) { x * 10f32.powi(3 + row as i32 % 9) } else { x })
        .split(40);
    let index = check(device, metric, &rows, &queries, NOISE_EFFORT);
    let wild = rows.pick((0..rows.len()).step_by(97));
    check_index_at(&index, &Oracle::new(metric, &rows, &wild), &wild, NOISE_EFFORT);
}
