//! Searching among some of the rows. The oracle refuses any hit outside the filter.

use warpwalk::Metric::SquaredL2;
use warpwalk::{BuildOptions, Device, ElementType, Filter, Index, Metric, Plan, SearchOptions};

use crate::effort::{EFFORT, assert_recall, describe, pinned, walks};
use crate::input::assert_refused;
use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, add_rows, build, build_first, check_options, ids, search};

pub fn add(suite: &mut Suite) {
    for metric in METRICS {
        suite.add(&format!("filters::any_share_{metric}"), move |device| {
            let (rows, queries) = Data::embedded(3030, 24, 70).split(30);
            check_shares(&build(device, metric, &rows), &rows, &queries, EFFORT);
        });
    }
    for (element, metric) in ELEMENTS.into_iter().zip(METRICS.into_iter().cycle()) {
        suite.add(&format!("filters::every_path_{element}"), move |device| {
            every_path(device, element, metric)
        });
    }
    cases!(
        suite,
        far_blobs,
        an_empty_filter_gives_no_hits,
        allowing_all_is_no_filter,
        one_filter_serves_many_writes_and_indexes,
        a_filter_for_each_query,
        large_k,
    );
}

/// The ids below `len` that are `allowed`, as a list of them and as a list of the others.
fn both_kinds(len: usize, allowed: impl Fn(u64) -> bool) -> [Filter; 2] {
    let (inside, outside): (Vec<u64>, Vec<u64>) = (0..len as u64).partition(|&id| allowed(id));
    [Filter::allow(inside), Filter::deny(outside)]
}

#[track_caller]
pub fn check_filter(
    index: &Index,
    oracle: &Oracle,
    queries: &Data,
    effort: f32,
    allowed: impl Fn(u64) -> bool,
) {
    let oracle = oracle.among(&allowed);
    for filter in both_kinds(index.info().len, allowed) {
        check_options(index, &oracle, queries, &SearchOptions::new(10).filter(&filter), effort, 0.95);
    }
}

/// Allows from all rows down to 0.01% of them: at random, then on the side away from the queries.
pub fn check_shares(index: &Index, rows: &Data, queries: &Data, effort: f32) {
    let mut shuffled: Vec<usize> = (0..rows.len()).collect();
    fastrand::Rng::with_seed(71).shuffle(&mut shuffled);
    let mut by_side = shuffled.clone();
    by_side.sort_by(|&a, &b| rows.row(a)[0].total_cmp(&rows.row(b)[0]));
    let axis = rows.row(by_side[rows.len() - 1]);
    let aside = queries.map(|_, column, x| 0.5 * (x + axis[column]));
    for (order, queries) in [(shuffled, queries), (by_side, &aside)] {
        let oracle = Oracle::new(index.info().metric, rows, queries);
        let mut ranks = vec![0; rows.len()];
        order.iter().enumerate().for_each(|(rank, &row)| ranks[row] = rank);
        for one_in in [1, 2, 10, 100, 10_000] {
            check_filter(index, &oracle, queries, effort, |id| {
                ranks[id as usize] < rows.len().div_ceil(one_in)
            });
        }
    }
}

fn every_path(device: Device, element: ElementType, metric: Metric) {
    let (rows, queries) = Data::embedded(600 + 601, 24, 72).split(601);
    let rows = rows.stored_as(element);
    let index = build(device, metric, &rows);
    let oracle = Oracle::new(metric, &rows, &queries.stored_as(element)).cycled(LARGE_BATCH);
    let queries = queries.cycled(LARGE_BATCH).stored_as(element);
    // A few rows are scanned from a list, and many through a mask.
    for one_in in [2, 40] {
        let oracle = oracle.among(|id| id % one_in == 0);
        let filter = Filter::allow((0..600).step_by(one_in as usize));
        let filtered = SearchOptions::new(10).filter(&filter);
        let searches = [
            (Plan::Graph, filtered.clone().plan(Plan::Graph), 0.9),
            (Plan::Graph, pinned(&filtered, EFFORT), 0.9),
            (Plan::Exact, filtered.plan(Plan::Exact), 1.0),
        ];
        for (plan, options, floor) in searches {
            for batch in [1, 20, LARGE_BATCH] {
                let found = index.search(queries.slice(0..batch), &options).unwrap();
                let recall = oracle.recall_from(0, &found, 10);
                assert!(
                    recall >= floor,
                    "recall is {recall} for 1 in {one_in}, in a batch of {batch}, {}",
                    describe(&index, &options)
                );
                assert!(one_in > 2 || found.plan() == plan);
            }
        }
    }
}

/// The queries lie in one blob, and a walk would have to leave it to find any allowed row.
fn far_blobs(device: Device) {
    let all = Data::blobs(2000 + 100, 16, 5, 100.0, 1.0, 73);
    let rows = all.pick(0..2000);
    let queries = all.pick((2000..2100).step_by(5));
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    check_filter(&index, &oracle, &queries, EFFORT, |id| id % 5 == 3);
    check_filter(&index, &oracle, &queries, EFFORT, |id| id % 5 != 0);
    check_filter(&index, &oracle, &queries, EFFORT, |id| id % 5 != 0 || id < 20);
}

fn an_empty_filter_gives_no_hits(device: Device) {
    let (rows, queries) = Data::normal(103, 8, 74).split(3);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries).among(|_| false);
    for filter in [Filter::allow([]), Filter::allow([100, u64::MAX]), Filter::deny(0..200)] {
        check_options(&index, &oracle, &queries, &SearchOptions::new(10).filter(&filter), EFFORT, 1.0);
    }
}

pub fn check_allowing_all(index: &Index, queries: &Data) {
    let len = index.info().len as u64;
    for filter in
        [Filter::allow(0..len), Filter::allow((0..len + 9).rev()), Filter::deny([]), Filter::deny([len])]
    {
        let filtered = SearchOptions::new(10).filter(&filter);
        let found = |options: &SearchOptions| index.search(queries.vectors(), options).unwrap();
        assert_eq!(found(&filtered), found(&SearchOptions::new(10)));
        for plan in PLANS {
            assert_eq!(found(&filtered.clone().plan(plan)), search(index, queries.vectors(), 10, plan));
        }
    }
}

fn allowing_all_is_no_filter(device: Device) {
    let (rows, queries) = Data::normal(820, 32, 75).split(20);
    check_allowing_all(&build(device, SquaredL2, &rows), &queries);
}

fn one_filter_serves_many_writes_and_indexes(device: Device) {
    let (rows, queries) = Data::embedded(510, 16, 76).split(10);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    let filters = both_kinds(500, |id| id % 3 != 0);
    let check = |index: &Index, oracle: &Oracle, live: std::ops::Range<u64>| {
        let oracle = oracle.among(|id| id % 3 != 0 && live.contains(&id));
        for filter in &filters {
            check_options(index, &oracle, &queries, &SearchOptions::new(10).filter(filter), EFFORT, 0.95);
        }
    };
    let index = build_first(device, SquaredL2, &rows, 400);
    check(&index, &oracle, 0..400);

    let reversed: Vec<u64> = (0..400).rev().collect();
    let other = Index::build_with_ids(&reversed, rows.slice(0..400), &BuildOptions::default().device(device));
    check(&other.unwrap(), &Oracle::new(SquaredL2, &rows.pick((0..400).rev()), &queries), 0..400);

    add_rows(&index, &rows, 400..500, 100);
    check(&index, &oracle, 0..500);
    index.remove(&ids(0..20)).unwrap();
    check(&index, &oracle, 20..500);
    index.upsert(&ids(10..30), rows.slice(10..30)).unwrap();
    check(&index, &oracle, 10..500);
    index.compact().unwrap();
    check(&index, &oracle, 10..500);
}

/// Tenants of no rows, of 3, and so on up to most of the index.
pub fn check_tenants(index: &Index, rows: &Data, queries: &Data, effort: f32) {
    let len = rows.len() as u64;
    let tenants = [0..0, 0..3, 3..13, 13..len / 50, len / 50..len / 5, len / 5..len, 0..len];
    let filters = tenants.clone().map(Filter::allow);
    let each: Vec<Filter> = filters.iter().cycle().take(queries.len()).cloned().collect();
    let oracle = Oracle::new(index.info().metric, rows, queries);
    let oracle = oracle.among_each(|query, id| tenants[query % tenants.len()].contains(&id));
    check_options(index, &oracle, queries, &SearchOptions::new(10).filter_each(&each), effort, 0.98);
}

fn a_filter_for_each_query(device: Device) {
    let (rows, queries) = Data::embedded(1500 + 610, 16, 77).split(610);
    let index = build(device, SquaredL2, &rows);
    for batch in [2, 15, 610] {
        check_tenants(&index, &rows, &queries.pick(0..batch), EFFORT);
    }
    let too_few = SearchOptions::new(10).filter_each(&[Filter::deny([]), Filter::deny([])]);
    assert_refused(index.search(queries.slice(0..3), &too_few), "2 filters");
}

fn large_k(device: Device) {
    let (rows, queries) = Data::embedded(2403, 16, 78).split(3);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    let filter = Filter::deny((0..2400).step_by(2));
    let oracle = oracle.among(|id| id % 2 == 1);
    for k in [100, 1025, 5000] {
        let search = |options: &SearchOptions| index.search(queries.vectors(), options).unwrap();
        let options = SearchOptions::new(k).filter(&filter);
        oracle.assert_exact(&search(&options.clone().plan(Plan::Exact)), k);
        for options in walks(&options, EFFORT) {
            assert_recall(oracle.recall(&search(&options), k), 0.95, &index, &options);
        }
    }
}
