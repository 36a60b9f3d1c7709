//! A search gives the recall that it asks for, whatever its queries are like.

use warpwalk::Metric::{Cosine, InnerProduct, SquaredL2};
use warpwalk::{
    Device, ElementType, ErrorKind, Filter, Index, LoadOptions, Metric, Neighbors, Plan, SearchOptions,
};

use crate::effort::{EFFORT, assert_recall, pinned};
use crate::support::data::Data;
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::{METRICS, Oracle};
use crate::{add_rows, build, build_first};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        a_recall_is_checked_and_overrides_a_tuned_effort,
        a_radius_search_is_exact_unless_it_names_a_recall,
        an_answer_does_not_depend_on_the_other_queries,
        large_batches_of_any_size_agree,
        a_zero_query_is_not_scanned,
    );
    for (metric, element, dim) in SCANS {
        suite.add(&format!("asked::outliers_are_scanned_{metric}_{element}_{dim}"), move |device| {
            outliers_are_scanned(device, metric, element, dim)
        });
    }
    for metric in METRICS {
        suite
            .add(&format!("large::asked_of_odd_queries_{metric}"), move |device| odd_queries(device, metric));
    }
    suite.add("large::added_rows_of_another_kind_find_each_other", rows_of_another_kind);
    suite.add("large::built_rows_of_a_rare_kind_find_each_other", rows_of_a_rare_kind);
    suite.add("large::rows_of_a_rare_kind_added_among_others_find_each_other", rare_rows_among_added_ones);
    suite.add("large::zero_rows_are_found", zero_rows_are_found);
    suite.add("large::tight_clusters_under_the_inner_product", tight_clusters_under_the_inner_product);
}

/// Between them, these give a GPU every kind of code, and none.
const SCANS: [(Metric, ElementType, usize); 7] = [
    (SquaredL2, ElementType::F32, 300),
    (Cosine, ElementType::F16, 130),
    (InnerProduct, ElementType::F32, 64),
    (SquaredL2, ElementType::F32, 6),
    (SquaredL2, ElementType::F32, 2),
    (SquaredL2, ElementType::U8, 100),
    (SquaredL2, ElementType::I8, 160),
];

fn walk(k: usize) -> SearchOptions {
    SearchOptions::new(k).plan(Plan::Graph)
}

fn a_recall_is_checked_and_overrides_a_tuned_effort(device: Device) {
    let (rows, queries) = Data::normal(2020, 32, 201).split(20);
    let index = build(device, SquaredL2, &rows);
    let search = |options: SearchOptions| index.search(queries.vectors(), &options);
    for (options, cause) in [
        (walk(10).recall(0.49), "recall is 0.49, but must be from 0.5 to 1"),
        (walk(10).recall(1.01), "recall is 1.01"),
        (walk(10).recall(f64::NAN), "recall is NaN"),
        (walk(10).recall(0.9).effort(1.0), "a recall or an effort, not both"),
    ] {
        let error = search(options).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error}");
    }
    let exact = search(walk(10).recall(1.0)).unwrap();
    assert_eq!((exact.plan(), exact.scanned()), (Plan::Exact, 20));

    let untuned = search(walk(10)).unwrap();
    assert_eq!((index.info().recall, &untuned), (Some(0.95), &search(walk(10).recall(0.95)).unwrap()));
    let effort = index.tune(queries.vectors(), 10, 0.3).unwrap().effort;
    assert_eq!((index.info().recall, index.info().effort), (None, effort));
    let tuned = search(walk(10)).unwrap();
    assert!(tuned != untuned && tuned == search(walk(10).effort(effort)).unwrap());
    assert_eq!(search(walk(10).recall(0.95)).unwrap(), untuned);
}

fn a_radius_search_is_exact_unless_it_names_a_recall(device: Device) {
    let (rows, queries) = Data::embedded(6005, 8, 202).split(5);
    let index = build(device, SquaredL2, &rows);
    let plan = |options: SearchOptions| index.search_radius(queries.vectors(), 1.0, &options).unwrap().plan();
    assert_eq!(
        [SearchOptions::new(5), SearchOptions::new(5).recall(0.5)].map(plan),
        [Plan::Exact, Plan::Graph]
    );
}

/// Rows in narrow blobs, and queries of which every other one lies far from them all.
fn with_outliers(dim: usize) -> (Data, Data) {
    let (rows, near) = Data::blobs(3000 + 70, dim, 3, 2.0, 0.3, 203).split(70);
    let far = Data::normal(70, dim, 299);
    let queries = near.map(|row, column, x| {
        if row % 2 == 0 { x } else { 9.0 * far.row(row)[column] + 20.0 * far.row(row)[column].signum() }
    });
    (rows, queries)
}

fn outliers_are_scanned(device: Device, metric: Metric, element: ElementType, dim: usize) {
    let (rows, queries) = with_outliers(dim);
    let rows = rows.stored_as(element);
    let outliers = queries.pick((1..queries.len()).step_by(2));
    let index = build(device, metric, &rows);
    let oracle = Oracle::new(metric, &rows, &outliers.stored_as(element));
    let check = |len: usize, k: usize, step: u64| {
        let filter = Filter::allow((0..rows.len() as u64).step_by(step as usize));
        let options = if step == 1 { walk(k) } else { walk(k).filter(&filter) };
        let found =
            index.search(outliers.cycled(len).stored_as(element).vectors(), &options.recall(0.999)).unwrap();
        assert_eq!((found.plan(), found.scanned()), (Plan::Graph, len), "k is {k}, with one row in {step}");
        oracle.among(|id| id % step == 0).cycled(len).assert_exact(&found, k);
    };
    let many = if device == Device::Cpu { 40 } else { LARGE_BATCH };
    for (len, k, step) in [(1, 10, 1), (35, 1, 1), (70, 128, 1), (9, 129, 1), (35, 10, 3), (many, 10, 1)] {
        check(len, k, step);
    }
}

fn hits(found: &Neighbors, query: usize) -> (&[u64], &[f32]) {
    (found.ids(query), found.distances(query))
}

fn an_answer_does_not_depend_on_the_other_queries(device: Device) {
    let (rows, queries) = with_outliers(64);
    let index = build(device, SquaredL2, &rows);
    let search = |queries: &Data| index.search(queries.vectors(), &walk(10)).unwrap();
    // Few enough to be a small batch on any GPU.
    let together = search(&queries.pick(0..20));
    assert_eq!(together.scanned(), 10);
    for query in 0..10 {
        let alone = search(&queries.pick([query]));
        assert_eq!((hits(&alone, 0), alone.scanned()), (hits(&together, query), query % 2));
    }
    let mixed = search(&queries.cycled(LARGE_BATCH));
    for query in 0..2 {
        let repeated = search(&queries.pick([query]).cycled(LARGE_BATCH));
        assert_eq!(hits(&repeated, LARGE_BATCH - 1), hits(&mixed, query));
    }
}

/// The walks are so short that their answers show where they started.
fn large_batches_of_any_size_agree(device: Device) {
    let (rows, queries) = Data::normal(8000 + 200, 16, 215).split(200);
    let index = build(device, SquaredL2, &rows);
    let options = pinned(&walk(3), 0.01);
    let [some, many] =
        [1, 20].map(|times| index.search(queries.cycled(times * LARGE_BATCH).vectors(), &options).unwrap());
    (0..200).for_each(|query| assert_eq!(hits(&some, query), hits(&many, query)));
}

/// Batches are often padded with them. All rows are equally far, so any will do.
fn a_zero_query_is_not_scanned(device: Device) {
    for metric in [Cosine, InnerProduct] {
        let index = build(device, metric, &Data::embedded(3000, 48, 205));
        for len in [1, LARGE_BATCH] {
            let found = index.search(Data::new(vec![0.0; len * 48], 48).vectors(), &walk(10)).unwrap();
            assert_eq!((found.scanned(), found.ids(len - 1).len()), (0, 10), "under {metric}");
        }
    }
}

/// Checks calls of both size classes.
#[track_caller]
fn check_asked(
    index: &Index,
    oracle: &Oracle,
    queries: &Data,
    options: &SearchOptions,
    k: usize,
    asked: f64,
) {
    let options = options.clone().recall(asked);
    let large = LARGE_BATCH.next_multiple_of(queries.len());
    let on_cpu = index.info().backend == warpwalk::Backend::Cpu;
    for len in [queries.len(), large].into_iter().take(if on_cpu { 1 } else { 2 }) {
        let found = index.search(queries.cycled(len).vectors(), &options).unwrap();
        assert_recall(oracle.clone().cycled(len).recall(&found, k), asked - 0.01, index, &options);
    }
}

/// The rows lie in blobs, and the queries point anywhere.
fn odd_queries(device: Device, metric: Metric) {
    let rows = Data::blobs(12_000, 96, 60, 1.0, 0.7, 206).unit();
    let queries = Data::normal(100, 96, 298).unit();
    let index = build_first(device, metric, &rows, 10_000);
    add_rows(&index, &rows, 10_000..12_000, 500);
    let oracle = Oracle::new(metric, &rows, &queries);
    let fixed = oracle.recall(&index.search(queries.vectors(), &pinned(&walk(10), EFFORT)).unwrap(), 10);
    assert!(fixed < 0.94, "these queries are not odd: a fixed effort gives {fixed}");

    check_asked(&index, &oracle, &queries, &walk(10), 10, 0.5);
    let halved = Filter::allow((0..12_000).step_by(2));
    for asked in [0.9, 0.95, 0.99] {
        for k in [1, 10, 100] {
            check_asked(&index, &oracle, &queries, &walk(k), k, asked);
        }
        check_asked(&index, &oracle.among(|id| id % 2 == 0), &queries, &walk(10).filter(&halved), 10, asked);
    }
}

/// `common` rows, then `rare` ones that are far from all of those, and queries of the rare kind.
fn two_kinds(common: usize, rare: usize) -> (Data, Data) {
    let all = Data::embedded(common + rare + 100, 128, 212).unit();
    let axes = Data::normal(128, 48, 220);
    let latent = Data::normal(all.len(), 48, 221);
    let other = |row, column| latent.row(row).iter().zip(axes.row(column)).map(|(a, b)| a * b).sum();
    all.map(|row, column, x| if row < common { x } else { other(row, column) }).unit().split(100)
}

/// The common kind draws away the walks that link them.
fn rows_of_a_rare_kind(device: Device) {
    let (rows, queries) = two_kinds(12_000, 200);
    let index = build(device, Cosine, &rows);
    check_asked(&index, &Oracle::new(Cosine, &rows, &queries), &queries, &walk(10), 10, 0.99);
}

/// They come too seldom for the latest rows to hold many.
fn rare_rows_among_added_ones(device: Device) {
    let (len, one_in) = if device == Device::Cpu { (24_000, 120) } else { (300_000, 500) };
    let rare = len / one_in;
    let (rows, queries) = two_kinds(len - rare, rare);
    let rows = rows.pick((0..len).map(|at| at % one_in * rare + at / one_in));
    let index = build_first(device, Cosine, &rows, len / 4);
    add_rows(&index, &rows, len / 4..len, len / 48);
    check_asked(&index, &Oracle::new(Cosine, &rows, &queries), &queries, &walk(10), 10, 0.99);
}

/// No old row leads to them.
fn rows_of_another_kind(device: Device) {
    let (rows, queries) = two_kinds(8000, 600);
    let index = build_first(device, Cosine, &rows, 8000);
    add_rows(&index, &rows, 8000..8600, 200);
    check_asked(&index, &Oracle::new(Cosine, &rows, &queries), &queries, &walk(10), 10, 0.95);
}

/// Zero rows are nearer to a noisy query than any other, but near to no row.
fn zero_rows_are_found(device: Device) {
    let noise = Data::normal(8000 + 100, 96, 208).unit();
    let all = Data::embedded(8000 + 100, 96, 209).unit();
    let noisy = |row: usize| if row < 8000 { 0.5 } else { 1.5 };
    let (rows, queries) = all.map(|row, column, x| x + noisy(row) * noise.row(row)[column]).unit().split(100);
    for zeros in [0..1, 0..30, 7999..8000] {
        let rows = rows.map(|row, _, x| if zeros.contains(&row) { 0.0 } else { x });
        let index = build_first(device, SquaredL2, &rows, 7990);
        add_rows(&index, &rows, 7990..8000, 10);
        let oracle = Oracle::new(SquaredL2, &rows, &queries);
        for index in [index.copy_to(&LoadOptions::new().device(device)).unwrap(), index] {
            let many = if device == Device::Cpu { 100 } else { LARGE_BATCH };
            for len in [20, many] {
                let found = index.search(queries.cycled(len).vectors(), &pinned(&walk(10), 0.6)).unwrap();
                // A zero row is at 1 from every query.
                let passed_over = |&query: &usize| {
                    found.distances(query)[9] > 1.05
                        && !found.ids(query).iter().any(|&id| zeros.contains(&(id as usize)))
                };
                assert_eq!((0..len).filter(passed_over).count(), 0, "with zeros in rows {zeros:?}");
            }
            check_asked(&index, &oracle, &queries, &walk(10), 10, 0.95);
        }
    }
}

/// They are too small a share of the rows to be given finer codes.
fn tight_clusters_under_the_inner_product(device: Device) {
    let wide = Data::normal(12_000 + 50, 64, 210).unit();
    let centre = wide.row(0).to_vec();
    let detail = Data::embedded(12_000 + 50, 64, 211).unit();
    let tight = |row: usize, column: usize| 1.2 * centre[column] + 0.003 * detail.row(row)[column];
    let (rows, _) = wide.map(|row, column, x| if row >= 11_600 { tight(row, column) } else { x }).split(50);
    let queries = detail.pick(12_000..12_050).map(|_, column, x| centre[column] + x);
    let index = build(device, InnerProduct, &rows);
    check_asked(&index, &Oracle::new(InnerProduct, &rows, &queries), &queries, &walk(10), 10, 0.95);
}
