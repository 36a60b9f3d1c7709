//! Importing files that FAISS, cuVS and hnswlib wrote, and exporting. `fixtures/` has the programs that made them.
//! Stock hnswlib reads our exports in `python/tests/test_hnswlib.py`.

#[path = "../support/mod.rs"]
mod support;

mod cuvs;
mod faiss;
mod graphs;
mod refusals;

use std::fs;
use std::path::Path;

use warpwalk::{
    BuildOptions, Device, ElementType, ImportOptions, Index, LoadOptions, Metric, Plan, Result, SearchOptions,
};

use crate::support::data::Data;
use crate::support::oracle::{METRICS, Oracle};

const ROWS: usize = 300;
const DIM: usize = 10;

/// The values of every fixture, row after row.
fn value(at: u32) -> f32 {
    let mixed = (at + 1).wrapping_mul(0x9E37_79B1);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA6B) >> 24) as f32
}

/// The fixtures' rows, and more of their kind as queries.
fn rows_and_queries() -> (Data, Data) {
    Data::new((0..((ROWS + 50) * DIM) as u32).map(value).collect(), DIM).split(50)
}

fn labels() -> Vec<u64> {
    (0..ROWS as u64).map(|row| (1 << 60) + 3 * row).collect()
}

fn fixture(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop/fixtures").join(name);
    fs::read(&path)
        .unwrap_or_else(|error| panic!("{}: {error}; the programs beside it make it", path.display()))
}

fn import(bytes: &[u8], metric: Option<Metric>) -> Result<Index> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let options = ImportOptions::new().device(Device::Cpu);
    Index::import(&file, &metric.into_iter().fold(options, ImportOptions::metric))
}

fn export(index: &Index) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    index.export_hnswlib(&file).unwrap();
    fs::read(&file).unwrap()
}

/// The index must be sound and answer well, also after a save and a load.
#[track_caller]
fn check(index: &Index, oracle: &Oracle, queries: &Data) {
    let index =
        Index::from_bytes(&index.to_bytes().unwrap(), &LoadOptions::new().device(Device::Cpu)).unwrap();
    index.verify().unwrap();
    for (plan, floor) in [(Plan::Exact, 1.0), (Plan::Graph, 0.95)] {
        let recall =
            oracle.recall(&index.search(queries.vectors(), &SearchOptions::new(10).plan(plan)).unwrap(), 10);
        assert!(recall >= floor, "recall is {recall} by the {plan} plan on {index:?}");
    }
}

#[test]
fn hnswlibs_files_keep_their_labels() {
    let (rows, queries) = rows_and_queries();
    for (name, metric) in [("cosine_m8.hnsw", Metric::Cosine), ("ip_m8.hnsw", Metric::InnerProduct)] {
        let index = import(&fixture(name), Some(metric)).unwrap();
        assert_eq!(index.ids().unwrap(), labels());
        check(&index, &Oracle::new(metric, &rows, &queries).with_ids(&labels()), &queries);
    }
}

#[test]
fn hnswlibs_deleted_rows_are_removed_and_their_labels_free() {
    let (rows, queries) = rows_and_queries();
    let labels = labels();
    let index = import(&fixture("l2_m24_deleted.hnsw"), Some(Metric::SquaredL2)).unwrap();
    assert_eq!((index.info().len, index.info().removed), (257, 43));
    let expected: Vec<_> = (0..ROWS).map(|row| (row % 7 != 0).then(|| rows.row(row).to_vec())).collect();
    assert_eq!(index.get(&labels).unwrap(), expected);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries).with_ids(&labels);
    check(&index, &oracle.among(|id| !(id - labels[0]).is_multiple_of(21)), &queries);

    let deleted: Vec<u64> = labels.iter().copied().step_by(7).collect();
    index.add(&deleted, rows.pick((0..ROWS).step_by(7)).vectors()).unwrap();
    check(&index, &oracle, &queries);
}

#[test]
fn an_empty_index_goes_both_ways() {
    let index = import(&fixture("empty.hnsw"), Some(Metric::Cosine)).unwrap();
    let again = import(&export(&index), Some(Metric::Cosine)).unwrap();
    assert_eq!((again.info().len, again.info().dim), (0, DIM));
}

#[test]
fn an_export_has_the_live_rows_and_no_other() {
    let (rows, queries) = Data::embedded(1050, 12, 70).split(50);
    for (metric, element) in METRICS.into_iter().zip([ElementType::U8, ElementType::F32, ElementType::F16]) {
        let rows = rows.stored_as(element);
        let queries = queries.stored_as(element);
        let index = Index::build(rows.vectors(), &BuildOptions::new(metric).device(Device::Cpu)).unwrap();
        index.remove(&[3, 500]).unwrap();
        let again = import(&export(&index), Some(metric)).unwrap();
        assert_eq!((again.info().len, again.info().removed, index.info().removed), (998, 0, 2));
        check(&again, &Oracle::new(metric, &rows, &queries).among(|id| id != 3 && id != 500), &queries);
    }
}
