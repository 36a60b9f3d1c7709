//! Files that FAISS wrote. Stock FAISS reads our exports in `python/tests/test_faiss_interop.py`.

use std::fs;

use warpwalk::ErrorKind::{Cancelled, Corrupt, InvalidInput};
use warpwalk::Metric::{Cosine, InnerProduct, SquaredL2};
use warpwalk::{BuildOptions, Device, ElementType, ImportOptions, Index};

use crate::refusals::assert_refused;
use crate::support::data::Data;
use crate::support::oracle::{METRICS, Oracle};
use crate::{DIM, check, fixture, import, labels, rows_and_queries};

const ROWS: usize = 60;
/// With its tag.
const HEADER: usize = 37;

const READABLE: [&str; 6] =
    ["flat_ip", "map2_hnsw", "map_cagra_ip", "cagra_i8", "ivf_hashed", "map_ivf_sparse"];

fn written(name: &str) -> Vec<u8> {
    fixture(&format!("{name}.faiss"))
}

fn export(index: &Index) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    index.export_faiss(&file).unwrap();
    fs::read(&file).unwrap()
}

/// Where `tag` first is in `file`.
fn find(file: &[u8], tag: &str) -> usize {
    file.windows(4).position(|bytes| bytes == tag.as_bytes()).unwrap()
}

#[test]
fn every_kind_keeps_its_rows_ids_and_metric() {
    let (rows, queries) = rows_and_queries();
    let rows = rows.pick(0..ROWS);
    let (numbers, labels) = (Vec::from_iter(0..ROWS as u64), &labels()[..ROWS]);
    for (name, metric, ids, element, shift) in [
        ("flat_ip", InnerProduct, &numbers[..], ElementType::F32, 0.0),
        ("map2_hnsw", SquaredL2, labels, ElementType::F32, 0.0),
        ("map_cagra_ip", InnerProduct, labels, ElementType::F32, 0.0),
        ("cagra_i8", SquaredL2, &numbers, ElementType::I8, -128.0),
        ("ivf_hashed", SquaredL2, labels, ElementType::F32, 0.0),
        ("map_ivf_sparse", SquaredL2, labels, ElementType::F32, 0.0),
    ] {
        let index = import(&written(name), None).unwrap();
        let rows = rows.map(|_, _, value| value + shift);
        let info = index.info();
        assert_eq!((info.len, info.metric, info.element), (ROWS, metric, element), "{name}");
        let expected = Vec::from_iter((0..ROWS).map(|row| Some(rows.row(row).to_vec())));
        assert_eq!(index.get(ids).unwrap(), expected, "{name}");
        check(&index, &Oracle::new(metric, &rows, &queries).with_ids(ids), &queries);
    }
}

#[test]
fn an_older_cagra_file_has_no_element_type() {
    let mut file = written("map_cagra_ip");
    file[HEADER..][..4].copy_from_slice(b"IHNc");
    file.drain(2 * HEADER + 6..2 * HEADER + 10);
    let saved = |file: &[u8]| import(file, None).unwrap().to_bytes().unwrap();
    assert!(saved(&file) == saved(&written("map_cagra_ip")));
}

#[test]
fn a_cut_or_lengthened_file_is_refused() {
    for whole in READABLE.map(written) {
        (HEADER..whole.len())
            .step_by(29)
            .for_each(|end| assert_refused(&whole[..end], None, Corrupt, "cut short"));
        assert_refused(&[&whole[..], &[0]].concat(), None, Corrupt, "1 bytes follow the end");
    }
}

#[test]
fn a_kind_with_no_whole_rows_is_named() {
    assert_refused(&written("ivf_pq"), None, InvalidInput, "a FAISS IndexIVFPQ, which holds no whole rows");
    assert_refused(&written("no_rows"), None, InvalidInput, "a graph but no rows");
}

#[test]
fn a_wrong_faiss_file_says_why() {
    let [flat, hnsw, narrow, ivf] = ["flat_ip", "map2_hnsw", "cagra_i8", "map_ivf_sparse"].map(written);
    // With M = 4 there are 15 levels.
    let totals = 2 * HEADER + 8 + 15 * 8 + 8;
    let levels = totals + 16 * 4 + 8;
    let edges = levels + ROWS * 4 + 8 + (ROWS + 1) * 8 + 8;
    let storage = find(&hnsw, "IxF2");
    let ids = hnsw.len() - ROWS * 8;
    let sizes = find(&ivf, "sprs") + 12;
    let first_list = usize::from(ivf[sizes + 8]);
    let list_ids = sizes + 6 * 8 + first_list * DIM * 4;
    let tag = |name: &[u8; 4]| u32::from_le_bytes(*name);
    let most = i32::MAX as u32;
    let cases: [(&[u8], usize, &[u32], _, _); 23] = [
        (&flat, 0, &[tag(b"Ixyz")], InvalidInput, "a FAISS index with the tag \"Ixyz\""),
        (&flat, 4, &[0], InvalidInput, "the dimension is 0"),
        (&flat, 8, &[0, 1], InvalidInput, "rows, past the limit"),
        (&flat, 8, &[61], Corrupt, "the array of the rows has 600 items, not 610"),
        // These 8 GiB are not allocated.
        (&flat, 4, &[1, most, 0, 1 << 20, 0, 1 << 20, 0, 1, most << 8, most >> 24, 0], Corrupt, "cut short"),
        (&flat, 33, &[2], InvalidInput, "its metric is L1"),
        (&flat, HEADER + 8 + 7 * DIM * 4, &[f32::NAN.to_bits()], InvalidInput, "row 7 has NaN in column 0"),
        (&hnsw, 4, &[11], Corrupt, "it claims 60 x 11, but holds 60 x 10"),
        (&hnsw, HEADER, &[tag(b"IxMp")], InvalidInput, "the tag \"IxMp\""),
        (&hnsw, 2 * HEADER, &[u32::MAX, u32::MAX], Corrupt, "cut short"),
        (&hnsw, totals + 4, &[1000], Corrupt, "degrees do not add up"),
        (&hnsw, levels + 8, &[0], Corrupt, "row 2 claims 0 levels"),
        (&hnsw, levels + 8, &[16], Corrupt, "row 2 claims 16 levels, but may have from 1 to 15"),
        (&hnsw, edges, &[60], Corrupt, "row 0 has an edge to 60"),
        (&hnsw, storage + 33, &[0], InvalidInput, "its graph has the metric l2, but its rows have ip"),
        (&hnsw, ids + 5 * 8, &[3], InvalidInput, "row 5 repeats id 1152921504606846979 of row 1"),
        (&hnsw, ids, &[-5i32 as u32, u32::MAX], InvalidInput, "it has the id -5"),
        (&narrow, find(&narrow, "IxSQ") + HEADER, &[0], InvalidInput, "IndexScalarQuantizer, which holds no"),
        (&ivf, find(&ivf, "IxF2"), &[tag(b"IwFl")], InvalidInput, "its centres are in a FAISS index"),
        (&ivf, find(&ivf, "ilar"), &[tag(b"ilod")], InvalidInput, "its rows are in another file"),
        (&ivf, find(&ivf, "sprs"), &[0], Corrupt, "the unknown form"),
        (&ivf, sizes + 8, &[u32::MAX, u32::MAX], Corrupt, "it claims 60 x 10, but holds"),
        (&ivf, list_ids, &[60], Corrupt, "a row has place 60 in a map of 60 ids"),
    ];
    for (whole, at, words, kind, message) in cases {
        let mut file = whole.to_vec();
        file[at..][..4 * words.len()].copy_from_slice(bytemuck::cast_slice(words));
        assert_refused(&file, None, kind, message);
    }
}

#[test]
fn only_unit_rows_under_the_inner_product_take_the_cosine() {
    assert_refused(&written("flat_ip"), Some(Cosine), InvalidInput, "ip, not cosine, and row 0 has length");
    assert_refused(&written("flat_ip"), Some(SquaredL2), InvalidInput, "its metric is ip, not l2");
    assert_refused(&written("map2_hnsw"), Some(Cosine), InvalidInput, "its metric is l2, not cosine");
}

#[test]
fn the_build_of_an_import_can_be_cancelled() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/fixtures/flat_ip.faiss");
    let options = ImportOptions::new().device(Device::Cpu).cancel_when(|| true);
    assert_eq!(Index::import(path, &options).unwrap_err().kind(), Cancelled);
}

#[test]
fn an_export_comes_back_with_its_live_rows() {
    let (rows, queries) = Data::embedded(1050, 12, 75).split(50);
    for metric in METRICS {
        let index = Index::build(rows.vectors(), &BuildOptions::new(metric).device(Device::Cpu)).unwrap();
        index.remove(&[3]).unwrap();
        let again = import(&export(&index), Some(metric)).unwrap();
        assert_eq!((again.info().len, again.info().metric), (999, metric));
        check(&again, &Oracle::new(metric, &rows, &queries).among(|id| id != 3), &queries);
    }
}

#[test]
fn an_id_that_faiss_cannot_hold_is_refused_and_the_old_file_stays() {
    let ids = [i64::MAX as u64, 1 << 63];
    let rows = Data::normal(2, 4, 76);
    let index =
        Index::build_with_ids(&ids, rows.vectors(), &BuildOptions::default().device(Device::Cpu)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "old").unwrap();
    let error = index.export_faiss(&file).unwrap_err();
    assert!(error.kind() == InvalidInput && error.to_string().contains("id 9223372036854775808 is past"));
    assert_eq!(fs::read(&file).unwrap(), b"old");

    index.remove(&ids[1..]).unwrap();
    assert_eq!(import(&export(&index), None).unwrap().ids().unwrap(), ids[..1]);
}
