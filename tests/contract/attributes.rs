//! What attributes refuse, and that filters on them keep the recall. The model test checks what they mean.

use warpwalk::Metric::SquaredL2;
use warpwalk::{
    AttributeType, AttributeValue, Attributes, BuildOptions, Builder, Device, Filter, Index, Plan,
    SearchOptions, col,
};

use crate::effort::EFFORT;
use crate::files::saved;
use crate::input::assert_refused;
use crate::support::data::Data;
use crate::support::devices::{LARGE_BATCH, Suite, sized};
use crate::support::oracle::Oracle;
use crate::{build_first, check_options, ids};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        wide_and_narrow_predicates_keep_the_recall,
        a_predicate_for_each_query,
        a_short_deny_list_of_the_nearest_rows,
        numbers_compare_at_their_extremes,
        wrong_filters_are_named,
        wrong_attributes_are_named_and_change_nothing,
        batches_do_not_change_the_index,
        a_blank_index_takes_on_the_attributes_of_its_first_write,
    );
}

/// Row `i` has the time `i`, and belongs to tenant `i % 50`.
fn attributes(rows: std::ops::Range<usize>) -> Attributes {
    Attributes::new()
        .integers("time", rows.clone().map(|row| row as i64))
        .strings("tenant", rows.clone().map(|row| format!("t{}", row % 50)))
        .tags(
            "tags",
            rows.map(|row| {
                ["even", "third"].into_iter().zip([2, 3]).filter(move |tag| row % tag.1 == 0).map(|tag| tag.0)
            }),
        )
}

fn build(device: Device, rows: &Data) -> Index {
    Index::build_with_attributes(
        None,
        rows.vectors(),
        &attributes(0..rows.len()),
        &BuildOptions::new(SquaredL2).device(device),
    )
    .unwrap()
}

fn wide_and_narrow_predicates_keep_the_recall(device: Device) {
    let (rows, queries) = Data::embedded(sized(6000) + 40, 16, 300).split(40);
    let (index, oracle) = (build(device, &rows), Oracle::new(SquaredL2, &rows, &queries));
    type Allows = fn(u64) -> bool;
    let cases: [(Filter, Allows); 5] = [
        (col("time").ge(100), |id| id >= 100),
        (col("tags").contains("even") & !col("tags").contains("third"), |id| id % 2 == 0 && id % 3 != 0),
        (col("tenant").eq("t7"), |id| id % 50 == 7),
        (col("tenant").is_in(["t1", "t2", "nobody"]) | Filter::allow(0..900), |id| {
            (1..3).contains(&(id % 50)) || id < 900
        }),
        (col("tenant").eq("nobody"), |_| false),
    ];
    for (filter, allows) in cases {
        check_options(
            &index,
            &oracle.among(allows),
            &queries,
            &SearchOptions::new(10).filter(&filter),
            EFFORT,
            0.95,
        );
    }
}

fn a_predicate_for_each_query(device: Device) {
    let (rows, queries) = Data::embedded(sized(4000) + 60, 16, 301).split(60);
    let (index, oracle) = (build(device, &rows), Oracle::new(SquaredL2, &rows, &queries));
    let filter = |query: usize| match query % 3 {
        0 => col("tenant").eq(format!("t{}", query % 50)),
        1 => col("time").ge(query as i64 % 500),
        _ => col("tags").contains("even") & Filter::deny([query as u64]),
    };
    let allows = |query: usize, id: u64| match query % 3 {
        0 => id % 50 == query as u64 % 50,
        1 => id >= query as u64 % 500,
        _ => id.is_multiple_of(2) && id != query as u64,
    };
    for count in [60, if device == Device::Cpu { 61 } else { sized(3 * LARGE_BATCH) }] {
        let options = SearchOptions::new(10).filter_each(&Vec::from_iter((0..count).map(filter)));
        check_options(
            &index,
            &oracle.clone().cycled(count).among_each(allows),
            &queries.cycled(count),
            &options,
            EFFORT,
            0.95,
        );
    }
}

/// As for users who have seen their best matches already.
fn a_short_deny_list_of_the_nearest_rows(device: Device) {
    let (rows, queries) = Data::embedded(sized(6000) + 40, 16, 302).split(40);
    let (index, oracle) = (build(device, &rows), Oracle::new(SquaredL2, &rows, &queries));
    let seen = index.search(queries.vectors(), &SearchOptions::new(100).plan(Plan::Exact)).unwrap();
    let filters =
        Vec::from_iter((0..queries.len()).map(|query| Filter::deny(seen.ids(query).iter().copied())));
    let oracle = oracle.among_each(|query, id| !seen.ids(query).contains(&id));
    check_options(&index, &oracle, &queries, &SearchOptions::new(10).filter_each(&filters), EFFORT, 0.95);
}

fn numbers_compare_at_their_extremes(device: Device) {
    let rows = Data::normal(5, 2, 303);
    let attributes = Attributes::new()
        .integers("whole", [i64::MIN, -1, 0, (1 << 53) + 1, i64::MAX])
        .floats("real", [f64::NEG_INFINITY, -0.0, 0.0, f64::MIN_POSITIVE, f64::INFINITY]);
    let index = Index::build_with_attributes(
        None,
        rows.vectors(),
        &attributes,
        &BuildOptions::default().device(device),
    )
    .unwrap();
    let (whole, real) = (col("whole"), col("real"));
    let cases: [(Filter, &[u64]); 10] = [
        (whole.lt(i64::MIN), &[]),
        (whole.le(i64::MIN) | whole.ge(i64::MAX), &[0, 4]),
        (whole.gt(i64::MAX), &[]),
        (whole.eq(2f64.powi(53)), &[]),
        (whole.gt(2f64.powi(53)) & whole.lt(1e19), &[3, 4]),
        (whole.gt(-0.5) & whole.lt(0.5), &[2]),
        (whole.gt(f64::NEG_INFINITY) & whole.lt(f64::INFINITY), &[0, 1, 2, 3, 4]),
        (real.eq(0), &[1, 2]),
        (real.gt(-0.0), &[3, 4]),
        (real.is_in([f64::INFINITY, f64::NEG_INFINITY]), &[0, 4]),
    ];
    for (filter, wanted) in cases {
        let mut found =
            index.search(rows.slice(0..1), &SearchOptions::new(5).filter(&filter)).unwrap().ids(0).to_vec();
        found.sort_unstable();
        assert_eq!(found, wanted, "{filter:?}");
    }
}

fn wrong_filters_are_named(device: Device) {
    let rows = Data::normal(20, 2, 304);
    let index = build(device, &rows);
    let endless = (0..1024).fold(col("time").eq(0), |filter, time| filter | col("time").eq(time));
    for (filter, message) in [
        (col("Time").eq(1), "no attribute \"Time\": the index has \"time\", \"tenant\", \"tags\""),
        (col("time").eq("1"), "\"time\" holds integers, and cannot be compared with \"1\""),
        (col("time").lt(f64::NAN), "NaN"),
        (col("tenant").is_in([1]), "\"tenant\" holds strings, and cannot be compared with 1"),
        (col("tenant").lt("t"), "have no order"),
        (col("tenant").contains("t"), "contains is for tags"),
        (col("tags").eq("even"), "tested by contains"),
        (endless, "more than 1024 conditions"),
    ] {
        assert_refused(index.search(rows.slice(0..1), &SearchOptions::new(1).filter(&filter)), message);
    }
}

fn wrong_attributes_are_named_and_change_nothing(device: Device) {
    let rows = Data::normal(22, 2, 305);
    let index = build(device, &rows.pick(0..20));
    let before = saved(&index);
    for (given, message) in [
        (Attributes::new(), "row 1 is new, so it needs attribute \"time\""),
        (attributes(0..3), "\"time\" has 3 values for 2 rows"),
        (attributes(0..2).floats("size", [1.0, 2.0]), "no attribute \"size\""),
        (attributes(0..2).integers("time", [1, 2]), "\"time\" is given twice"),
        (Attributes::new().floats("time", [1.0, 2.0]), "\"time\" holds integers, but was given floats"),
        (Attributes::new().floats("time", [1.0, f64::NAN]), "row 1 has NaN for attribute \"time\""),
    ] {
        assert_refused(index.upsert_with_attributes(&[3, 20], rows.slice(20..22), &given), message);
    }
    assert!(saved(&index) == before, "a refused write changed the index");
}

fn batches_do_not_change_the_index(device: Device) {
    let rows = Data::normal(300, 4, 306);
    let mut builder = Builder::new(&BuildOptions::new(SquaredL2).device(device)).unwrap();
    for part in [0..1, 1..120, 120..300] {
        builder.add_with_attributes(None, rows.slice(part.clone()), &attributes(part.clone())).unwrap();
        assert_refused(builder.add(None, rows.slice(0..1)), &format!("row {} is new", part.end));
    }
    assert!(saved(&builder.finish().unwrap()) == saved(&build(device, &rows)));
}

fn a_blank_index_takes_on_the_attributes_of_its_first_write(device: Device) {
    let rows = Data::normal(3, 2, 307);
    let index = build_first(device, SquaredL2, &rows, 0);
    index.add_with_attributes(&ids(0..3), rows.vectors(), &attributes(0..3)).unwrap();
    assert_eq!(index.info().attributes[1], ("tenant".into(), AttributeType::String));
    let row = index.get_with_attributes(&[2]).unwrap().remove(0).unwrap();
    assert_eq!(
        (&*row.vector, &row.attributes["tags"]),
        (rows.row(2), &AttributeValue::Tags(vec!["even".into()]))
    );
}
