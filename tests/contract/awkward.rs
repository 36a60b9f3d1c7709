//! Data on which short codes and `f32` sums go wrong. The exact plan must stay exact on all of it.

use warpwalk::{Device, ElementType, Metric, Plan};

use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build, build_and_check, search};

/// Rows and queries.
type Make = fn() -> (Data, Data);

pub fn add(suite: &mut Suite) {
    let kinds: [(&str, Make); 9] = [
        ("large_offset", large_offset),
        ("tight_clusters_far_apart", tight_clusters_far_apart),
        ("half_precision_clusters", half_precision_clusters),
        ("duplicates", duplicates),
        ("all_rows_alike", all_rows_alike),
        ("zero_rows", zero_rows),
        ("huge_values_among_small", huge_values_among_small),
        ("largest_values", largest_values),
        ("tiny_values", tiny_values),
    ];
    for (name, make) in kinds {
        for metric in METRICS {
            suite.add(&format!("awkward::{name}_{metric}"), move |device| stays_exact(device, metric, make));
        }
    }
    cases!(
        suite,
        a_zero_row_is_at_cosine_one,
        zero_rows_do_not_mislead_a_cosine_walk,
        a_row_is_at_zero_from_itself
    );
}

fn stays_exact(device: Device, metric: Metric, make: Make) {
    let (rows, queries) = make();
    let index = build(device, metric, &rows);
    let oracle = Oracle::new(metric, &rows, &queries);
    oracle.assert_exact(&search(&index, queries.vectors(), 10, Plan::Exact), 10);
    // A walk may miss rows here, but what it reports must be true.
    oracle.recall(&search(&index, queries.vectors(), 10, Plan::Graph), 10);

    // For a few queries, a GPU measures this few rows outright. For more, it shortlists them by a bound.
    let many = queries.cycled(200);
    oracle.cycled(200).assert_exact(&search(&index, many.vectors(), 10, Plan::Exact), 10);
}

/// Here the true neighbours are at about 0.8, and a zero row, at 1, must not seem nearer.
fn zero_rows_do_not_mislead_a_cosine_walk(device: Device) {
    let (rows, queries) = Data::normal(420, 128, 40).split(20);
    let rows = rows.map(|row, _, x| if row % 2 == 0 { 0.0 } else { x });
    build_and_check(device, Metric::Cosine, &rows, &queries, 0.9);
}

fn large_offset() -> (Data, Data) {
    Data::normal(508, 3, 11).map(|_, _, x| 4e6 + 100.0 * x).split(8)
}

fn tight_clusters_far_apart() -> (Data, Data) {
    Data::blobs(808, 32, 2, 1000.0, 0.01, 12).split(8)
}

fn half_precision_clusters() -> (Data, Data) {
    let (rows, queries) = Data::blobs(508, 10, 5, 10.0, 0.1, 13).split(8);
    (rows.stored_as(ElementType::F16), queries.stored_as(ElementType::F16))
}

/// Three rows a hundred times each, among 200 others.
fn duplicates() -> (Data, Data) {
    let distinct = Data::normal(500, 24, 14);
    (distinct.pick((0..500).map(|row| if row % 5 < 3 { row % 5 } else { row })), distinct.pick(0..8))
}

fn all_rows_alike() -> (Data, Data) {
    let distinct = Data::normal(3, 24, 15);
    (distinct.pick([0; 300]), distinct)
}

/// Every fourth row is zero, among the queries too.
fn zero_rows() -> (Data, Data) {
    Data::normal(308, 24, 16).map(|row, _, x| if row % 4 == 0 { 0.0 } else { x }).split(8)
}

fn huge_values_among_small() -> (Data, Data) {
    Data::normal(408, 24, 17)
        .map(|row, column, x| if row % 101 == column / 8 && column % 8 == 0 { x * 1e7 } else { x })
        .split(8)
}

fn largest_values() -> (Data, Data) {
    Data::normal(208, 24, 18).map(|_, _, x| (x * 1e16).clamp(-1e16, 1e16)).split(8)
}

fn tiny_values() -> (Data, Data) {
    Data::normal(208, 24, 19).map(|_, _, x| x * 1e-15).split(8)
}

fn a_zero_row_is_at_cosine_one(device: Device) {
    let rows = Data::new(vec![-1.0, 0.0, 0.0, 0.0, 2.0, 0.0], 2);
    let queries = Data::new(vec![5.0, 0.0, 0.0, 0.0], 2);
    let index = build(device, Metric::Cosine, &rows);
    for plan in PLANS {
        let found = search(&index, queries.vectors(), 3, plan);
        assert_eq!((found.ids(0), found.distances(0)), (&[2, 1, 0][..], &[0.0, 1.0, 2.0][..]));
        assert_eq!(found.distances(1), [1.0; 3]);
    }
}

fn a_row_is_at_zero_from_itself(device: Device) {
    let rows = Data::embedded(200, 50, 20);
    for metric in [Metric::SquaredL2, Metric::Cosine] {
        let index = build(device, metric, &rows);
        for plan in PLANS {
            let found = search(&index, rows.slice(0..20), 1, plan);
            for row in 0..20 {
                assert_eq!(found.ids(row), [row as u64]);
                assert!((0.0..1e-12).contains(&found.distances(row)[0]), "{metric}, {plan}: {found:?}");
            }
        }
    }
}
