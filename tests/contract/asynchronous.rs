//! `search_async` gives what `search` does, with any number of calls in flight.

use futures_lite::future::block_on;
use warpwalk::Metric::SquaredL2;
use warpwalk::{Device, Filter, Plan, SearchOptions};

use crate::build;
use crate::input::{assert_refused, spoil};
use crate::support::data::Data;
use crate::support::devices::{Suite, sized};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        calls_in_flight_get_the_answers_of_lone_ones,
        a_call_sees_the_index_as_it_was,
        bad_input_is_an_error
    );
}

fn calls_in_flight_get_the_answers_of_lone_ones(device: Device) {
    let (rows, near) =
        Data::embedded(sized(20_000) / if device == Device::Cpu { 8 } else { 1 } + 60, 24, 310).split(60);
    // Every third lies far off, so that its walk may give up.
    let queries = near.map(|row, column, x| if row % 3 == 0 && column % 2 == 0 { 300.0 * x } else { x });
    let index = build(device, SquaredL2, &rows);
    let walk = SearchOptions::new(10).plan(Plan::Graph);
    let kinds = [
        walk.clone(),
        walk.clone().recall(0.99),
        walk.clone().filter(&Filter::deny(0..500)),
        SearchOptions::new(3).plan(Plan::Exact),
        SearchOptions::new(3).filter_each(&[Filter::allow(0..40), Filter::deny([1])]),
    ];
    let calls = Vec::from_iter(
        (0..sized(600)).map(|call| (queries.slice(call % 59..call % 59 + 2), &kinds[call % 5])),
    );
    let futures =
        Vec::from_iter(calls.iter().map(|&(queries, options)| index.search_async(queries, options)));
    for (at, (future, (queries, options))) in
        futures.into_iter().zip(calls).enumerate().filter(|(at, _)| at % 7 != 0)
    {
        assert_eq!(block_on(future).unwrap(), index.search(queries, options).unwrap(), "call {at}");
    }
}

fn a_call_sees_the_index_as_it_was(device: Device) {
    let rows = Data::normal(300, 8, 311);
    let index = build(device, SquaredL2, &rows);
    let search = || index.search_async(rows.slice(7..8), &SearchOptions::new(1));
    let before = search();
    index.remove(&[7]).unwrap();
    let after = search();
    drop(index);
    assert_eq!([before, after].map(|future| block_on(future).unwrap().ids(0) == [7]), [true, false]);
}

fn bad_input_is_an_error(device: Device) {
    let rows = Data::normal(30, 4, 312);
    let index = build(device, SquaredL2, &rows);
    let search = |queries: &Data, options| block_on(index.search_async(queries.vectors(), &options));
    assert_refused(search(&spoil(&rows, 3, f32::NAN), SearchOptions::new(1)), "query row 3 has NaN");
    assert_refused(search(&rows, SearchOptions::new(0)), "k is 0");
    assert_refused(search(&rows, SearchOptions::new(1).filter(&warpwalk::col("time").eq(1))), "no attribute");
    assert_eq!(search(&rows.pick(0..0), SearchOptions::new(1)).unwrap().num_queries(), 0);
}
