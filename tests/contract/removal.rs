//! Removed rows are never hits, and the rest stay as easy to find.

use warpwalk::Metric::SquaredL2;
use warpwalk::{Device, Neighbors, Plan, SearchOptions};

use crate::effort::{EFFORT, assert_recall, default_and_walks, describe, walks};
use crate::files::{reloaded, saved};
use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{add_rows, build, build_first, check_first_hit, check_index, check_index_at, ids, search};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        a_region_around_the_queries,
        nine_rows_in_ten,
        all_rows_then_the_same_again,
        one_id_replaced_again_and_again,
        compacting_erases_a_row_from_the_file,
        large_k,
    );
}

/// Few enough rows go that they stay in the graph, where a walk must cross them.
fn a_region_around_the_queries(device: Device) {
    let rows = Data::embedded(3000, 16, 90);
    let queries = Data::normal(20, 16, 91).map(|_, column, x| rows.row(0)[column] + 0.2 * x);
    for metric in METRICS {
        let index = build(device, metric, &rows);
        let gone = search(&index, rows.slice(0..1), 220, Plan::Exact).ids(0).to_vec();
        assert_eq!((index.remove(&gone).unwrap(), index.info().removed), (220, 220));
        check_index(&index, &Oracle::new(metric, &rows, &queries).among(|id| !gone.contains(&id)), &queries);
    }
}

pub fn check_heavy_deletion(device: Device, len: usize, effort: f32) {
    let (rows, queries) = Data::normal(len + 30, 16, 92).split(30);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    // The last removal is small, so that the file holds marks as well.
    for (from, to) in [(0, 5), (5, 80), (80, 90)] {
        let gone: Vec<u64> = (0..len as u64).filter(|id| (from..to).contains(&(id % 100))).collect();
        for part in [&gone[..gone.len() - 5], &gone[gone.len() - 5..]] {
            assert_eq!(index.remove(part).unwrap(), part.len());
        }
        check_index_at(&index, &oracle.among(|id| id % 100 >= to), &queries, effort);
    }
    let loaded = reloaded(&index, device);
    assert_eq!(loaded.info().len, len / 10);
    check_index_at(&loaded, &oracle.among(|id| id % 100 >= 90), &queries, effort);
}

fn nine_rows_in_ten(device: Device) {
    check_heavy_deletion(device, 1500, EFFORT);
}

fn all_rows_then_the_same_again(device: Device) {
    let rows = Data::normal(500, 16, 93);
    let index = build(device, SquaredL2, &rows);
    assert_eq!((index.remove(&ids(0..500)).unwrap(), index.info().len), (500, 0));
    assert_eq!(index.search(rows.slice(0..1), &SearchOptions::new(10)).unwrap().ids(0), []);

    let mut shuffled = ids(0..500);
    fastrand::Rng::with_seed(94).shuffle(&mut shuffled);
    for part in shuffled.chunks(50) {
        index.add(part, rows.pick(part.iter().map(|&id| id as usize)).vectors()).unwrap();
    }
    assert_eq!(index.info().len, 500);
    let first_hits = |found: Neighbors| (0..500).map(|row| found.ids(row)[0]).collect::<Vec<_>>();
    assert_eq!(first_hits(search(&index, rows.vectors(), 1, Plan::Exact)), ids(0..500));
    for options in walks(&SearchOptions::new(1), EFFORT) {
        let found = index.search(rows.vectors(), &options).unwrap();
        assert_eq!(found.plan(), Plan::Graph);
        assert_eq!(first_hits(found), ids(0..500), "{}", describe(&index, &options));
    }
}

/// The live row lies among its own removed copies.
fn one_id_replaced_again_and_again(device: Device) {
    let rows = Data::embedded(1000, 8, 95);
    let index = build(device, SquaredL2, &rows);
    // Recall is a mean, so one query does not show it.
    let hot = 5..13;
    let mut recalls = [0.0; 3];
    let all_options = default_and_walks(&SearchOptions::new(10), EFFORT);
    for id in hot.clone() {
        let query = rows.pick([id]);
        for _ in 0..70 {
            index.upsert(&[id as u64], query.vectors()).unwrap();
            check_first_hit(&index, query.vectors(), id as u64);
        }
        let oracle = Oracle::new(SquaredL2, &rows, &query);
        oracle.assert_exact(&search(&index, query.vectors(), 10, Plan::Exact), 10);
        for (mean, options) in recalls.iter_mut().zip(&all_options) {
            *mean += oracle.recall(&index.search(query.vectors(), options).unwrap(), 10) / hot.len() as f64;
        }
    }
    index.verify().unwrap();
    recalls
        .into_iter()
        .zip(&all_options)
        .for_each(|(mean, options)| assert_recall(mean, 0.95, &index, options));
}

fn compacting_erases_a_row_from_the_file(device: Device) {
    let rows = Data::normal(100, 8, 96);
    let index = build(device, SquaredL2, &rows);
    let secret: Vec<u8> = rows.row(42).iter().flat_map(|x| x.to_le_bytes()).collect();
    let is_saved = || saved(&index).windows(secret.len()).any(|bytes| bytes == secret);
    assert!(is_saved());
    index.remove(&[42]).unwrap();
    index.compact().unwrap();
    assert!(!is_saved());
}

fn large_k(device: Device) {
    let (rows, queries) = Data::embedded(2303, 16, 97).split(3);
    let index = build_first(device, SquaredL2, &rows, 2000);
    add_rows(&index, &rows, 2000..2300, 150);
    index.remove(&ids(1950..2050)).unwrap();
    let oracle = Oracle::new(SquaredL2, &rows, &queries).among(|id| !(1950..2050).contains(&id));
    for k in [100, 1025, 2200, 16_384] {
        let search = |options: &SearchOptions| index.search(queries.vectors(), options).unwrap();
        let options = SearchOptions::new(k);
        oracle.assert_exact(&search(&options.clone().plan(Plan::Exact)), k);
        for options in walks(&options, EFFORT) {
            assert_recall(oracle.recall(&search(&options), k), 0.95, &index, &options);
        }
    }
}
