//! Bad input is refused by name, and harms nothing.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use warpwalk::{
    Advice, BuildOptions, Device, ElementType, ErrorKind, Index, Metric, Result, SearchOptions, Vectors,
};

use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::Oracle;
use crate::{PLANS, build, check_plans};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        bad_rows_are_named,
        bad_ids_are_named,
        bad_searches_leave_the_index_usable,
        any_valid_effort_works,
        progress_rises_to_one,
        a_build_stops_when_cancelled,
        a_missing_gpu_is_never_replaced,
    );
}

#[track_caller]
pub fn assert_refused(result: Result<impl Debug>, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.advice()), (ErrorKind::InvalidInput, Advice::FixCall), "{error}");
    assert!(error.to_string().contains(message), "{error:?} lacks {message:?}");
}

/// Puts `value` in column 2 of `first`, and in the last place of all.
pub fn spoil(data: &Data, first: usize, value: f32) -> Data {
    let places = [(first, 2), (data.len() - 1, data.dim - 1)];
    data.map(|row, column, x| if places.contains(&(row, column)) { value } else { x })
}

fn bad_rows_are_named(device: Device) {
    let rows = Data::normal(300, 9, 27);
    let options = BuildOptions::default().device(device);
    for (row, value, element, message) in [
        (7, f32::NAN, ElementType::F32, "row 7 has NaN in column 2"),
        (0, f32::INFINITY, ElementType::F32, "row 0 has infinity in column 2"),
        (150, -2e16, ElementType::F32, "row 150 has -2e16, past the limit"),
        (7, f32::NAN, ElementType::F16, "row 7 has NaN in column 2"),
        (299, f32::NEG_INFINITY, ElementType::F16, "row 299 has infinity in column 2"),
    ] {
        assert_refused(
            Index::build(spoil(&rows, row, value).stored_as(element).vectors(), &options),
            message,
        );
    }
    assert_refused(Vectors::new(&[0u8; 7], 3), "row 2 has 1 values");
    assert_refused(Vectors::new(&[0u8; 0], 0), "the dimension is 0");
    assert_refused(Vectors::new(&[0u8; 8193], 8193), "the dimension is 8193");
}

fn bad_ids_are_named(device: Device) {
    let rows = Data::normal(5, 4, 28);
    let options = BuildOptions::default().device(device);
    let build = |ids: &[u64]| Index::build_with_ids(ids, rows.vectors(), &options);
    assert_refused(build(&[9, 4, 8, 9, 4]), "row 3 repeats id 9 of row 0");
    assert_refused(build(&[1, 2, 3, 4]), "4 ids for 5 rows");
}

fn bad_searches_leave_the_index_usable(device: Device) {
    let (rows, queries) = Data::normal(110, 9, 29).split(10);
    let index = build(device, Metric::SquaredL2, &rows);
    for plan in PLANS {
        let search = |queries: Data| index.search(queries.vectors(), &SearchOptions::new(10).plan(plan));
        assert_refused(search(spoil(&queries, 7, f32::NAN)), "query row 7 has NaN");
        assert_refused(search(spoil(&queries, 9, f32::INFINITY)), "query row 9 has infinity");
        assert_refused(search(Data::normal(2, 8, 30)), "dimension 8, but the index has 9");
    }
    for k in [0, 16_385, usize::MAX] {
        assert_refused(index.search(queries.vectors(), &SearchOptions::new(k)), &format!("k is {k}"));
    }
    for effort in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        let result = index.search(queries.vectors(), &SearchOptions::new(1).effort(effort));
        assert_refused(result, &format!("effort is {effort}"));
    }
    check_plans(&index, &Oracle::new(Metric::SquaredL2, &rows, &queries), &queries, 0.95);
}

fn any_valid_effort_works(device: Device) {
    let (rows, queries) = Data::normal(204, 4, 31).split(4);
    let index = build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    for (effort, floor) in [(f32::MIN_POSITIVE, 0.5), (f32::MAX, 1.0)] {
        let unplanned = SearchOptions::new(10).effort(effort);
        for options in PLANS.map(|plan| unplanned.clone().plan(plan)).iter().chain([&unplanned]) {
            let recall = oracle.recall(&index.search(queries.vectors(), options).unwrap(), 10);
            assert!(recall >= floor, "recall is {recall} with {options:?}");
        }
    }
}

fn progress_rises_to_one(device: Device) {
    let shares = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&shares);
    let options =
        BuildOptions::default().device(device).progress(move |share| log.lock().unwrap().push(share));
    Index::build(Data::normal(300, 8, 32).vectors(), &options).unwrap();
    let shares = shares.lock().unwrap();
    assert!(shares.is_sorted() && shares[0] >= 0.0 && shares.last() == Some(&1.0), "{shares:?}");
}

fn a_build_stops_when_cancelled(device: Device) {
    let (rows, queries) = Data::embedded(410, 8, 41).split(10);
    for allowed in 0..3 {
        let reports = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&reports);
        let seen = Arc::clone(&reports);
        let options = (BuildOptions::default().device(device))
            .progress(move |_| _ = counted.fetch_add(1, Ordering::Relaxed))
            .cancel_when(move || seen.load(Ordering::Relaxed) >= allowed);
        assert_eq!(Index::build(rows.vectors(), &options).unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(reports.load(Ordering::Relaxed) <= allowed + 1, "the build went on");
    }
    crate::build_and_check(device, Metric::SquaredL2, &rows, &queries, 0.95);
}

fn a_missing_gpu_is_never_replaced(_: Device) {
    let rows = Data::normal(3, 4, 33);
    let error = Index::build(rows.vectors(), &BuildOptions::default().device(Device::Cuda(999))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoDevice, "{error}");
    // This checks that `auto` takes the GPU if there is one, and otherwise the CPU.
    build(Device::Auto, Metric::SquaredL2, &rows);
}
