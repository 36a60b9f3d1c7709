//! Joining indexes.

use std::ops::Range;

use warpwalk::Metric::{Cosine, SquaredL2};
use warpwalk::{
    Attributes, BuildOptions, Device, ElementType, ErrorKind, Index, LoadOptions, Result, SearchOptions, col,
};

use crate::effort::EFFORT;
use crate::input::assert_refused;
use crate::support::data::Data;
use crate::support::devices::{self, Suite};
use crate::support::oracle::Oracle;
use crate::{build_first, check_index, check_options, ids};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        a_merge_has_the_live_rows_and_their_attributes,
        a_merge_keeps_the_element_type_and_the_first_seed,
        ids_that_clash_are_named,
        indexes_that_differ_are_named,
        empty_indexes_merge,
        a_merge_can_be_cancelled,
    );
}

/// With `flipped`, the same columns in another order.
fn attributes(rows: Range<usize>, flipped: bool) -> Attributes {
    let time = |all: Attributes| all.integers("time", rows.clone().map(|row| row as i64));
    let texts = |all: Attributes| {
        let tenants = rows.clone().map(|row| format!("t{}", row % 3));
        all.strings("tenant", tenants).tags("tags", rows.clone().map(|row| &["a", "b"][..row % 3]))
    };
    if flipped { time(texts(Attributes::new())) } else { texts(time(Attributes::new())) }
}

/// The rows in `range`, under their numbers.
fn part(options: &BuildOptions, rows: &Data, range: Range<usize>, attributes: &Attributes) -> Index {
    Index::build_with_attributes(Some(&ids(range.clone())), rows.slice(range), attributes, options).unwrap()
}

fn merge(device: Device, indexes: &[&Index]) -> Result<Index> {
    Index::merge(indexes.iter().copied(), &LoadOptions::new().device(device))
}

fn a_merge_has_the_live_rows_and_their_attributes(device: Device) {
    let (rows, queries) = Data::embedded(2440, 16, 400).split(40);
    let options = BuildOptions::new(Cosine).device(device);
    let parts = [
        part(&options, &rows, 0..1200, &attributes(0..1200, false)),
        part(&options.clone().device(Device::Cpu), &rows, 1200..1800, &attributes(1200..1800, true)),
        part(&options.clone().rows_on_disk(true), &rows, 1800..2400, &attributes(1800..2400, false)),
    ];
    // One row moves, and leaves its id behind on a removed slot.
    parts[0].remove(&[5, 6]).unwrap();
    parts[1].add_with_attributes(&[6], rows.slice(6..7), &attributes(6..7, false)).unwrap();
    let saved = || parts.each_ref().map(|part| part.to_bytes().unwrap());
    let before = saved();

    let merged = merge(device, &parts.each_ref()).unwrap();
    let info = merged.info();
    assert_eq!(
        (info.len, info.removed, info.metric, info.backend),
        (2399, 0, Cosine, devices::backend(device))
    );
    for part in &parts {
        let ids = part.ids().unwrap();
        assert_eq!(merged.get_with_attributes(&ids).unwrap(), part.get_with_attributes(&ids).unwrap());
    }
    let oracle = Oracle::new(Cosine, &rows, &queries).among(|id| id != 5);
    check_index(&merged, &oracle, &queries);
    let filtered = SearchOptions::new(10).filter(&col("tenant").eq("t1"));
    check_options(&merged, &oracle.among(|id| id % 3 == 1), &queries, &filtered, EFFORT, 0.95);

    merged.remove(&[0, 1200, 1800]).unwrap();
    assert!(saved() == before);
}

fn a_merge_keeps_the_element_type_and_the_first_seed(device: Device) {
    let rows = Data::embedded(200, 8, 401).stored_as(ElementType::U8);
    let options = BuildOptions::new(SquaredL2).device(device);
    let high = part(&options.clone().seed(7), &rows, 100..200, &Attributes::new());
    let merged = merge(device, &[&high, &part(&options, &rows, 0..100, &Attributes::new())]).unwrap();
    assert_eq!((merged.info().element, merged.info().seed), (ElementType::U8, 7));
    let expected = Vec::from_iter((0..200).map(|row| Some(rows.row(row).to_vec())));
    assert_eq!(merged.get(&ids(0..200)).unwrap(), expected);
}

fn ids_that_clash_are_named(device: Device) {
    let rows = Data::normal(30, 4, 402);
    let options = BuildOptions::default().device(device);
    let [a, empty, b, c] =
        [0..10, 0..0, 10..20, 19..30].map(|range| part(&options, &rows, range, &Attributes::new()));
    assert_refused(merge(device, &[&a, &empty, &b, &c]), "id 19 is in both index 2 and index 3");
    assert_refused(merge(device, &[&a, &a]), "is in both index 0 and index 1");
}

fn indexes_that_differ_are_named(device: Device) {
    let rows = Data::normal(20, 4, 403);
    let options = BuildOptions::new(SquaredL2).device(device);
    let none = Attributes::new();
    let first = part(&options, &rows, 0..10, &none);
    let timed = part(&options, &rows, 10..11, &none.clone().integers("time", [1]));
    for (other, message) in [
        (
            part(&BuildOptions::new(Cosine).device(device), &rows, 10..20, &none),
            "has l2, but index 1 has cosine",
        ),
        (
            part(&options, &Data::normal(20, 5, 404), 10..20, &none),
            "dimension: index 0 has 4, but index 1 has 5",
        ),
        (
            part(&options.clone().element(ElementType::F16), &rows, 10..20, &none),
            "has f32, but index 1 has f16",
        ),
        (timed.clone(), "attributes: index 0 has none, but index 1 has \"time\" (integers)"),
    ] {
        assert_refused(merge(device, &[&first, &other]), message);
    }
    let floats = part(&options, &rows, 11..12, &none.floats("time", [1.0]));
    assert_refused(merge(device, &[&floats, &timed]), "has \"time\" (floats), but index 1");
    assert_refused(merge(device, &[]), "there is no index to merge");
}

fn empty_indexes_merge(device: Device) {
    let rows = Data::normal(10, 4, 405);
    let blank = build_first(device, SquaredL2, &rows, 0);
    let info = merge(device, &[&blank, &blank]).unwrap().info();
    assert_eq!((info.len, info.dim), (0, 4));

    let full = part(&BuildOptions::default().device(device), &rows, 0..10, &attributes(0..10, false));
    assert_eq!(merge(device, &[&blank, &full]).unwrap().info(), full.info());
    full.remove(&ids(0..10)).unwrap();
    let info = merge(device, &[&blank, &full]).unwrap().info();
    assert_eq!((info.len, info.attributes.len()), (0, 3));
}

fn a_merge_can_be_cancelled(device: Device) {
    let index = build_first(device, SquaredL2, &Data::normal(100, 4, 406), 100);
    let stopped = Index::merge([&index], &LoadOptions::new().device(device).cancel_when(|| true));
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
}
