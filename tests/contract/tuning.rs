//! Finding the effort for a recall.

use warpwalk::{Device, ErrorKind, Index, LoadOptions, Metric, Plan, SearchOptions};

use crate::build;
use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::Oracle;

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        reaches_the_recall_with_little_to_spare,
        the_effort_is_shared_saved_and_copied,
        a_tie_is_a_hit,
        bad_input_changes_nothing,
    );
}

fn reaches_the_recall_with_little_to_spare(device: Device) {
    let (rows, queries) = Data::normal(6100, 48, 51).split(100);
    let index = build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    let search = |options: SearchOptions| index.search(queries.vectors(), &options).unwrap();
    for wanted in [0.9, 0.97, 1.0] {
        let tuning = index.tune(queries.vectors(), 10, wanted).unwrap();
        let found = search(SearchOptions::new(10));
        let recall = oracle.recall(&found, 10);
        assert!(recall >= wanted && (recall - tuning.recall).abs() < 0.002, "{recall} from {tuning:?}");
        assert_eq!(found.plan(), tuning.plan);
        let less = search(SearchOptions::new(10).effort(0.7 * tuning.effort));
        assert!(less == found || oracle.recall(&less, 10) < wanted, "{tuning:?} is too much for {wanted}");
    }
}

fn the_effort_is_shared_saved_and_copied(device: Device) {
    let (rows, queries) = Data::embedded(310, 8, 52).split(10);
    let index = build(device, Metric::Cosine, &rows);
    let before = index.info().effort;
    let on_device = LoadOptions::new().device(device);
    let clone = index.clone();
    let earlier_copy = index.copy_to(&on_device).unwrap();
    let effort = index.tune(queries.vectors(), 3, 0.5).unwrap().effort;
    assert!(effort < before && earlier_copy.info().effort == before);

    let file = tempfile::NamedTempFile::new().unwrap();
    clone.save(&file).unwrap();
    let loaded = Index::load(&file, &on_device).unwrap();
    let copy = clone.copy_to(&on_device).unwrap();
    assert_eq!([index, clone, loaded, copy].map(|index| index.info().effort), [effort; 4]);
}

/// Every row is as near as any other, so any walk is right, whichever rows it gives.
fn a_tie_is_a_hit(device: Device) {
    let index = build(device, Metric::SquaredL2, &Data::new(vec![1.0; 600 * 4], 4));
    let tuning = index.tune(Data::new(vec![3.0; 4], 4).vectors(), 2, 1.0).unwrap();
    assert_eq!((tuning.recall, tuning.plan), (1.0, Plan::Graph));
}

fn bad_input_changes_nothing(device: Device) {
    let rows = Data::normal(20, 4, 53);
    let narrow = Data::normal(1, 3, 54);
    let index = build(device, Metric::SquaredL2, &rows);
    let before = index.info();
    for (queries, k, recall, cause) in [
        (rows.slice(0..0), 1, 0.9, "no queries"),
        (rows.vectors(), 1, 0.0, "recall is 0"),
        (rows.vectors(), 1, 1.01, "recall is 1.01"),
        (rows.vectors(), 1, f64::NAN, "recall is NaN"),
        (rows.vectors(), 0, 0.9, "k is 0"),
        (narrow.vectors(), 1, 0.9, "dimension 3"),
    ] {
        let error = index.tune(queries, k, recall).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(index.info(), before);

    let empty = build(device, Metric::SquaredL2, &Data::new(Vec::new(), 4));
    assert_eq!(empty.tune(rows.vectors(), 5, 1.0).unwrap().recall, 1.0);
}
