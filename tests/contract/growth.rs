//! Added rows are as easy to find as built ones.

use std::sync::LazyLock;

use warpwalk::Metric::SquaredL2;
use warpwalk::{Device, Metric, Plan, SearchOptions};

use crate::effort::EFFORT;
use crate::support::data::Data;
use crate::support::devices::{Suite, sized};
use crate::support::oracle::{METRICS, Oracle};
use crate::{add_rows, build, build_first, check_index, check_index_at, ids};

/// Rows below this are built, and the rest, up to `ALL`, added.
static BUILT: LazyLock<usize> = LazyLock::new(|| sized(1500));
static ALL: LazyLock<usize> = LazyLock::new(|| sized(2100));

/// Rows, and queries whose neighbours are mostly added ones.
type Make = fn() -> (Data, Data);

pub fn add(suite: &mut Suite) {
    let kinds: [(&str, Make); 6] = [
        ("more_of_the_same", more_of_the_same),
        ("a_far_cluster", a_far_cluster),
        ("many_far_clusters", many_far_clusters),
        ("copies", copies),
        ("outliers", outliers),
        ("another_scale", another_scale),
    ];
    for (name, make) in kinds {
        for metric in METRICS {
            suite.add(&format!("growth::{name}_{metric}"), move |device| stay_findable(device, metric, make));
        }
    }
    cases!(suite, from_nothing_in_small_steps, replacing_everything);
    suite.add("large::full_lists_make_room_for_added_rows", full_lists_make_room);
}

/// Among independent values every list is full, and two neighbours share few edges.
fn full_lists_make_room(device: Device) {
    let len = if device == Device::Cpu { 12_000 } else { 300_000 };
    let (rows, queries) = Data::normal(len + 1000, 24, 230).split(1000);
    let index = build_first(device, SquaredL2, &rows, len / 2);
    add_rows(&index, &rows, len / 2..len, len / 50);
    let search = |options: SearchOptions| index.search(queries.vectors(), &options).unwrap();
    let best = search(SearchOptions::new(10).plan(Plan::Exact));
    let found = search(SearchOptions::new(10).plan(Plan::Graph).effort(1.0));
    let [built, added] = [false, true].map(|are_added| {
        let hits = (0..1000).flat_map(|query| best.ids(query).iter().map(move |id| (query, id)));
        let hits = Vec::from_iter(hits.filter(|&(_, &id)| (id as usize >= len / 2) == are_added));
        hits.iter().filter(|(query, id)| found.ids(*query).contains(id)).count() as f64 / hits.len() as f64
    });
    assert!(added > built - 0.1, "a walk finds {built} of the built rows, but {added} of the added ones");
}

fn stay_findable(device: Device, metric: Metric, make: Make) {
    let (rows, queries) = make();
    let oracle = Oracle::new(metric, &rows, &queries);
    // Some rows come one at a time, some by the dozen, and most all at once.
    let index = build_first(device, metric, &rows, *BUILT);
    let [singly, by_dozens] = [20, 140].map(|added| *BUILT + sized(added));
    for (range, step) in [(*BUILT..singly, 1), (singly..by_dozens, 12), (by_dozens..*ALL, *ALL)] {
        add_rows(&index, &rows, range.clone(), step);
        check_index(&index, &oracle.among(|id| id < range.end as u64), &queries);
    }
    let old = rows.pick((0..*BUILT).step_by(50));
    check_index(&index, &Oracle::new(metric, &rows, &old), &old);
}

fn more_of_the_same() -> (Data, Data) {
    Data::embedded(*ALL + 40, 24, 100).split(40)
}

fn a_far_cluster() -> (Data, Data) {
    let far = |row, column, x| if row >= *BUILT && column % 3 == 0 { x + 1000.0 } else { x };
    Data::embedded(*ALL + 40, 24, 101).map(far).split(40)
}

fn many_far_clusters() -> (Data, Data) {
    let blobs = Data::blobs(*ALL + 40, 24, 40, 100.0, 1.0, 102);
    Data::embedded(*ALL + 40, 24, 103)
        .map(|row, column, x| if row < *BUILT { x } else { blobs.row(row)[column] })
        .split(40)
}

/// Copies of a built row, and of a new one, among other new rows.
fn copies() -> (Data, Data) {
    let distinct = Data::embedded(*ALL + 20, 24, 104);
    let source = |row: usize| if row < *BUILT { row } else { [7, *BUILT, row][row % 3] };
    (distinct.pick((0..*ALL).map(source)), distinct.pick([7, *BUILT].into_iter().chain(*ALL..*ALL + 20)))
}

fn outliers() -> (Data, Data) {
    let wild = |row: usize, column| row >= *BUILT && row.is_multiple_of(15) && column == row / 15 % 24;
    let rows = Data::embedded(*ALL, 24, 105)
        .map(|row, column, x| if wild(row, column) { x * 10f32.powi(2 + row as i32 % 7) } else { x });
    let queries = rows.pick((*BUILT..*ALL).step_by(15));
    (rows, queries)
}

/// Codes that were fitted to the built rows cannot tell the added ones apart.
fn another_scale() -> (Data, Data) {
    Data::embedded(*ALL + 40, 24, 106).map(|row, _, x| if row < *BUILT { x } else { x * 1e-3 }).split(40)
}

fn from_nothing_in_small_steps(device: Device) {
    let (rows, queries) = Data::embedded(620, 12, 107).split(20);
    let [few, some, all] = [40, 200, 600].map(sized);
    let index = build_first(device, SquaredL2, &rows, 0);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    for (range, step) in [(0..3, 1), (3..few, 1), (few..some, 7), (some..all, 25)] {
        add_rows(&index, &rows, range.clone(), step);
        check_index(&index, &oracle.among(|id| id < range.end as u64), &queries);
    }
}

/// Replaces `len` rows a tenth at a time, and compares the graph with a fresh one.
pub fn check_replacement(device: Device, len: usize, dim: usize, effort: f32) {
    let (both, queries) = Data::embedded(2 * len + sized(300), dim, 108).split(sized(300));
    let index = build_first(device, SquaredL2, &both, len);
    let rows = both.pick(len..2 * len);
    for tenth in 0..10 {
        let part = tenth * len / 10..(tenth + 1) * len / 10;
        index.upsert(&ids(part.clone()), rows.slice(part)).unwrap();
    }
    // A last, small replacement stays in the graph as it was linked.
    index.upsert(&ids(0..len / 15), rows.slice(0..len / 15)).unwrap();
    let fresh = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    check_index_at(&index, &oracle, &queries, effort);
    let options = SearchOptions::new(10).plan(Plan::Graph).effort(effort);
    let [replaced, built] =
        [index, fresh].map(|index| oracle.recall(&index.search(queries.vectors(), &options).unwrap(), 10));
    assert!(replaced >= built - 0.01, "recall is {replaced}, but {built} after a fresh build");
}

fn replacing_everything(device: Device) {
    check_replacement(device, sized(1000), 16, EFFORT);
}
