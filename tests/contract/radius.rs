//! The rows within a radius.

use warpwalk::{Device, ErrorKind, Filter, Metric, Neighbors, Plan, SearchOptions};

use crate::build;
use crate::effort::{EFFORT, describe, walks};
use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        a_radius_gives_every_row_within_it_up_to_the_cap,
        a_radius_honours_filters_and_removals,
        a_radius_walks_only_if_asked,
        the_largest_cap_tells_whether_it_cut,
        bad_input_is_refused,
    );
}

/// The lists must be those of `ranked`, which has every allowed row in order, cut at the radius and the cap.
#[track_caller]
fn assert_within(found: &Neighbors, ranked: &Neighbors, radius: f32, cap: usize) {
    assert_eq!((found.num_queries(), found.plan()), (ranked.num_queries(), Plan::Exact));
    for query in 0..found.num_queries() {
        let within = ranked.distances(query).iter().filter(|&&distance| distance <= radius).count();
        let ids = ranked.ids(query);
        let distances = ranked.distances(query);
        assert_eq!(
            (found.ids(query), found.distances(query), found.is_cut_short(query)),
            (&ids[..within.min(cap)], &distances[..within.min(cap)], within > cap),
            "query {query}, radius {radius}, cap {cap}"
        );
    }
}

fn a_radius_gives_every_row_within_it_up_to_the_cap(device: Device) {
    let (rows, queries) = Data::normal(406, 5, 60).split(6);
    for metric in METRICS {
        let index = build(device, metric, &rows);
        let ranked = index.search(queries.vectors(), &SearchOptions::new(400).plan(Plan::Exact)).unwrap();
        Oracle::new(metric, &rows, &queries).assert_exact(&ranked, 400);
        // Each lies on a row, and around the counts at which a search asks again.
        let radii = [0, 30, 31, 32, 255, 300].map(|rank| ranked.distances(0)[rank]);
        assert_eq!(radii[0] < 0.0, metric == Metric::InnerProduct);
        for radius in radii.into_iter().chain([f32::NEG_INFINITY, f32::INFINITY]) {
            for cap in [1, 31, 32, 400, 16_384] {
                let found = index.search_radius(queries.vectors(), radius, &SearchOptions::new(cap)).unwrap();
                assert_within(&found, &ranked, radius, cap);
            }
        }
    }
}

fn a_radius_honours_filters_and_removals(device: Device) {
    let (rows, queries) = Data::normal(405, 5, 61).split(5);
    let index = build(device, Metric::SquaredL2, &rows);
    index.remove(&[0, 2, 4, 7, 399]).unwrap();
    // Only the later queries have enough hits to be asked again, so their places in the batch change.
    let each = [0..0, 0..5, 0..400, 200..400, 0..200].map(Filter::allow);
    let all = SearchOptions::new(400).plan(Plan::Exact);
    for options in [all.clone().filter(&Filter::deny(100..200)), all.clone().filter_each(&each), all] {
        let ranked = index.search(queries.vectors(), &options).unwrap();
        assert_within(&index.search_radius(queries.vectors(), 12.0, &options).unwrap(), &ranked, 12.0, 400);
    }
}

fn a_radius_walks_only_if_asked(device: Device) {
    let (rows, queries) = Data::normal(1020, 4, 62).split(20);
    let index = build(device, Metric::SquaredL2, &rows);
    let search = |options: &SearchOptions| index.search_radius(queries.vectors(), 1.5, options).unwrap();
    let exact = search(&SearchOptions::new(500).effort(0.01));
    for options in walks(&SearchOptions::new(500), EFFORT) {
        let walked = search(&options);
        assert_eq!((walked.plan(), exact.plan()), (Plan::Graph, Plan::Exact));
        assert!((0..20).all(|query| walked.ids(query).iter().all(|id| exact.ids(query).contains(id))));
        let [walked, exact] =
            [&walked, &exact].map(|found| (0..20).map(|at| found.ids(at).len()).sum::<usize>());
        assert!(
            exact > 500 && 100 * walked >= 95 * exact,
            "{walked} of {exact} {}",
            describe(&index, &options)
        );
    }
}

fn the_largest_cap_tells_whether_it_cut(device: Device) {
    let rows = Data::new((0..16_400).map(|row| row as f32).collect(), 1);
    let index = build(device, Metric::SquaredL2, &rows);
    let cap = SearchOptions::new(16_384);
    let queries = Data::new(vec![0.0, 1.0], 1);
    let found = index.search_radius(queries.vectors(), 16_383.5f32.powi(2), &cap).unwrap();
    assert!(found.ids(0).iter().copied().eq(0..16_384));
    assert_eq!((found.is_cut_short(0), found.ids(1).len(), found.is_cut_short(1)), (false, 16_384, true));
}

fn bad_input_is_refused(device: Device) {
    let rows = Data::normal(20, 3, 63);
    let index = build(device, Metric::SquaredL2, &rows);
    let ten = SearchOptions::new(10);
    let each = ten.clone().filter_each(&[Filter::allow([1])]);
    let nan = Data::new(vec![f32::NAN; 3], 3);
    let errors = [
        (index.search_radius(rows.vectors(), f32::NAN, &ten).err(), "the radius is NaN"),
        (index.search_radius(rows.vectors(), 1.0, &SearchOptions::new(16_385)).err(), "k is 16385"),
        (index.search_radius(rows.vectors(), 1.0, &each).err(), "1 filters for 20 queries"),
        (index.search_radius(nan.vectors(), 1.0, &ten).err(), "query row 0 has NaN"),
        (index.search_radius(Data::normal(1, 4, 0).vectors(), 1.0, &ten).err(), "dimension 4"),
    ];
    for (error, message) in errors {
        let error = error.expect(message);
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(message), "{error}");
    }
    assert_eq!(index.search_radius(rows.slice(0..0), 1.0, &ten).unwrap().num_queries(), 0);
}
