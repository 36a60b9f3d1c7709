//! Seeded sequences of operations, each checked against a plain map from ids to rows.

mod machine;

use fastrand::Rng;
use warpwalk::{Device, ImportOptions, Index, Metric};

use self::machine::Machine;
use crate::support::data::Data;
use crate::support::devices::{Suite, sized};
use crate::support::oracle::Oracle;
use crate::{build, check_index};

pub fn add(suite: &mut Suite) {
    for seed in 0..12 {
        suite.add(&format!("model::sequence_{seed}"), move |device| sequence(device, seed));
    }
    cases!(suite, compacting_erases_removed_rows_from_the_file, a_written_index_goes_to_hnswlib_and_back);
}

/// The 12 seeds give each metric with each element type.
fn sequence(device: Device, seed: usize) {
    let mut random = Rng::with_seed(seed as u64);
    let mut choose = |count: usize| random.usize(..count);
    let mut machine = Machine::new(device, seed, &mut choose);
    (0..sized(120).max(12)).for_each(|_| machine.step(&mut choose));
    let (found, wanted) = machine.finish();
    let is_shrunk = sized(120) < 120;
    assert!((wanted > 0 || is_shrunk) && 100 * found >= 95 * wanted, "walks found {found} of {wanted}");
}

fn compacting_erases_removed_rows_from_the_file(device: Device) {
    let rows = Data::normal(203, 8, 68);
    let index = build(device, Metric::SquaredL2, &rows.pick(0..200));
    // A built row and an added one are removed, and a built one is replaced.
    index.upsert(&[200, 9], rows.slice(200..202)).unwrap();
    index.remove(&[5, 200]).unwrap();
    let values_in_file = |row: usize| {
        let file = index.to_bytes().unwrap();
        rows.row(row).iter().filter(|x| file.windows(4).any(|bytes| bytes == x.to_le_bytes())).count()
    };
    assert_eq!([5, 9, 200, 201].map(values_in_file), [8; 4]);
    index.compact().unwrap();
    assert_eq!([5, 9, 200, 201].map(values_in_file), [0, 0, 0, 8]);
}

fn a_written_index_goes_to_hnswlib_and_back(device: Device) {
    let (rows, queries) = Data::embedded(310, 8, 69).split(10);
    let index = build(device, Metric::Cosine, &rows);
    let file = tempfile::NamedTempFile::new().unwrap();
    index.remove(&[5]).and_then(|_| index.export_hnswlib(&file)).unwrap();
    let again = Index::import(&file, &ImportOptions::new().metric(Metric::Cosine).device(device)).unwrap();
    assert_eq!((again.info().len, again.info().backend), (299, index.info().backend));
    check_index(&again, &Oracle::new(Metric::Cosine, &rows, &queries).among(|id| id != 5), &queries);
}
