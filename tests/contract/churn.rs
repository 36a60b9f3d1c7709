//! Endless writes need no rebuild: slots are used again, and the graph stays as good as a new one.

use warpwalk::{Device, Filter, Index, Metric, Plan, SearchOptions};

use crate::effort::{EFFORT, pinned};
use crate::support::data::Data;
use crate::support::devices::{Suite, sized};
use crate::support::oracle::{METRICS, Oracle};
use crate::{build, check_index, ids};

pub fn add(suite: &mut Suite) {
    for metric in METRICS {
        suite.add(&format!("churn::drifting_clusters_{metric}"), move |device| {
            check_drift(device, metric, sized(1200), 4)
        });
    }
    cases!(
        suite,
        a_kept_filter_follows_slots_that_are_used_again,
        an_index_that_is_loaded_for_each_write,
        upkeep_keeps_up_with_writes_of_one_row
    );
}

fn slots(index: &Index) -> usize {
    index.info().len + index.info().removed
}

/// Replaces all `len` rows that many `times` over, oldest first, while their clusters move.
pub fn check_drift(device: Device, metric: Metric, len: usize, times: usize) {
    let all = (times + 1) * len;
    let ways = Data::normal(20, 16, 321);
    let moved =
        |row: usize, column: usize, x: f32| x + 2.0 * row as f32 / len as f32 * ways.row(row % 20)[column];
    let (stream, queries) = Data::blobs(all + 200, 16, 20, 3.0, 1.0, 320).map(moved).split(200);
    let index = build(device, metric, &stream.pick(0..len));
    let step = len / 40;
    let mut most_slots = 0;
    for first in (len..all).step_by(step) {
        let new = first..all.min(first + step);
        index.add(&ids(new.clone()), stream.slice(new.clone())).unwrap();
        assert_eq!(index.remove(&ids(new.start - len..new.end - len)).unwrap(), new.len());
        assert!(index.info().removed > 0, "it was rebuilt");
        most_slots = most_slots.max(slots(&index));
    }
    assert!(most_slots < len + len / 4, "{len} rows took {most_slots} slots");

    let rows = stream.pick(all - len..all);
    let oracle = Oracle::new(metric, &rows, &queries);
    let recall = |index: &Index, oracle: &Oracle| {
        oracle.recall(&index.search(queries.vectors(), &pinned(&SearchOptions::new(10), EFFORT)).unwrap(), 10)
    };
    let fresh = recall(&build(device, metric, &rows), &oracle);
    let oracle = oracle.with_ids(&ids(all - len..all));
    check_index(&index, &oracle, &queries);
    assert!(
        recall(&index, &oracle) >= fresh - 0.01,
        "recall is {}, but {fresh} after a build",
        recall(&index, &oracle)
    );
}

fn a_kept_filter_follows_slots_that_are_used_again(device: Device) {
    let rows = Data::embedded(sized(3000), 8, 322);
    let len = rows.len() / 5;
    let index = build(device, Metric::SquaredL2, &rows.pick(0..len));
    let named = Vec::from_iter((0..rows.len() as u64).step_by(100));
    let options = SearchOptions::new(100).plan(Plan::Exact).filter(&Filter::allow(named.clone()));
    for new in (len..rows.len() - 10).step_by(10).map(|first| first..first + 10) {
        index.add(&ids(new.clone()), rows.slice(new.clone())).unwrap();
        index.remove(&ids(new.start - len..new.end - len)).unwrap();
        let mut found = index.search(rows.slice(0..1), &options).unwrap().ids(0).to_vec();
        found.sort_unstable();
        assert!(
            found.iter().eq(named.iter().filter(|&&id| (new.end - len..new.end).contains(&(id as usize))))
        );
    }
    assert!(slots(&index) < 2 * len);
}

/// As the command line does. A file keeps no cycle of upkeep.
fn an_index_that_is_loaded_for_each_write(device: Device) {
    let (rows, queries) = Data::embedded(720, 8, 323).split(20);
    let mut index = build(device, Metric::SquaredL2, &rows.pick(0..200));
    for new in (200..700).step_by(10).map(|first| first..first + 10) {
        index = crate::files::reloaded(&index, device);
        index.upsert(&ids(new.start % 200..new.start % 200 + 10), rows.slice(new)).unwrap();
    }
    assert!(slots(&index) < 300, "{} slots", slots(&index));
    let held = Vec::from_iter((500..700).map(|row| row % 200));
    check_index(
        &index,
        &Oracle::new(Metric::SquaredL2, &rows.pick(500..700), &queries).with_ids(&held),
        &queries,
    );
}

fn upkeep_keeps_up_with_writes_of_one_row(device: Device) {
    let rows = Data::embedded(800, 8, 324);
    let index = build(device, Metric::SquaredL2, &rows.pick(0..300));
    for row in 300..800 {
        index.upsert(&[row as u64 % 300], rows.slice(row..row + 1)).unwrap();
    }
    assert!(slots(&index) < 400, "{} slots", slots(&index));
}
