//! The Hamming distance, on bits packed in bytes.

use futures_lite::future::block_on;
use warpwalk::Metric::Hamming;
use warpwalk::gpu::{DeviceNeighbors, DeviceVectors, Stream};
use warpwalk::{
    Attributes, BuildOptions, Builder, Device, ElementType, ErrorKind, Filter, Index, LoadOptions, Plan,
    Result, SearchOptions, Vectors,
};

use crate::effort::EFFORT;
use crate::files::saved;
use crate::offloaded::Home;
use crate::support::data::Data;
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::Oracle;
use crate::{PLANS, add_rows, build, build_first, check_index, check_options, check_plans, ids, search};

pub fn add(suite: &mut Suite) {
    // A GPU pads rows to half a cache line, and has walks for that, for whole lines, for a line and a half, and for the rest.
    for bytes in [1, 17, 128, 160, 260, 1024] {
        suite.add(&format!("hamming::rows_of_{bytes}_bytes"), move |device| any_batch(device, bytes));
    }
    cases!(
        suite,
        distances_worked_by_hand,
        queries_that_give_up_are_scanned,
        filters_writes_and_files,
        rows_off_the_gpu,
        other_rows_are_refused,
    );
    suite.add_on_gpu("hamming::a_batch_starts_at_its_nearest_entries", a_batch_starts_at_its_nearest_entries);
    suite.add_on_gpu("hamming::rows_and_queries_on_the_gpu", rows_and_queries_on_the_gpu);
}

fn bits(len: usize, bytes: usize, queries: usize) -> (Data, Data) {
    let (rows, queries) = Data::embedded(len + queries, 8 * bytes, 301).split(queries);
    (rows.packed(), queries.packed())
}

fn any_batch(device: Device, bytes: usize) {
    let (rows, queries) = bits(if bytes < 1000 { 400 } else { 100 }, bytes, 20);
    let (index, oracle) = (build(device, Hamming, &rows), Oracle::new(Hamming, &rows, &queries));
    check_plans(&index, &oracle, &queries, 0.95);
    if device != Device::Cpu {
        // These are f32, with the values of the bytes.
        check_plans(&index, &oracle.cycled(LARGE_BATCH), &queries.cycled(LARGE_BATCH), 0.95);
    }
}

fn distances_worked_by_hand(device: Device) {
    let rows = [[0b1111_0000u8, 1], [0, 0], [255, 255], [0b0111_0000, 0x80]];
    let options = BuildOptions::new(Hamming).device(device);
    let index = Index::build(Vectors::new(rows.as_flattened(), 2).unwrap(), &options).unwrap();
    let query = Vectors::new(&[0b1111_0000u8, 0], 2).unwrap();
    for plan in PLANS {
        let found = search(&index, query, 4, plan);
        assert_eq!((found.ids(0), found.distances(0)), (&[0, 3, 1, 2][..], &[1.0, 2.0, 4.0, 12.0][..]));
        assert_eq!(block_on(index.search_async(query, &SearchOptions::new(4).plan(plan))).unwrap(), found);
    }
    assert_eq!(index.search_radius(query, 2.0, &SearchOptions::new(4)).unwrap().ids(0), [0, 3]);
    let (_, graph) = index.knn_graph(&SearchOptions::new(2), true).unwrap();
    assert_eq!((graph.ids(2), graph.distances(2)), (&[2, 0][..], &[0.0, 11.0][..]));
    assert_eq!(index.get(&[3]).unwrap(), [Some(vec![112.0, 128.0])]);
}

/// In noise, the shortest walk finds about half of the rows if it starts anywhere else.
fn a_batch_starts_at_its_nearest_entries(device: Device) {
    let rows = Data::normal(8000, 8 * 40, 303).packed();
    let shortest = SearchOptions::new(1).plan(Plan::Graph).effort(0.01);
    let found = build(device, Hamming, &rows).search(rows.slice(0..LARGE_BATCH), &shortest).unwrap();
    let own = (0..LARGE_BATCH).filter(|&row| found.distances(row) == [0.0]).count();
    assert!(own > LARGE_BATCH * 3 / 4, "{own} found themselves");
}

/// The filter allows only the cluster that the queries are not in.
fn queries_that_give_up_are_scanned(device: Device) {
    let (rows, queries) = Data::blobs(1240, 8 * 72, 2, 1.0, 0.6, 302).split(40);
    let (rows, queries) = (rows.packed(), queries.pick((0..40).step_by(2)).packed());
    let index = build(device, Hamming, &rows);
    let options = SearchOptions::new(10).plan(Plan::Graph).filter(&Filter::allow((1..1200).step_by(2)));
    let oracle = Oracle::new(Hamming, &rows, &queries).among(|id| id % 2 == 1);
    for len in [1, 20, if device == Device::Cpu { 21 } else { LARGE_BATCH }] {
        let found = index.search(queries.cycled(len).vectors(), &options).unwrap();
        assert_eq!(found.scanned(), len);
        oracle.clone().cycled(len).assert_exact(&found, 10);
    }
}

fn filters_writes_and_files(device: Device) {
    let (rows, queries) = bits(900, 32, 20);
    let index = build_first(device, Hamming, &rows, 600);
    add_rows(&index, &rows, 600..900, 100);
    for part in [0..80, 80..160] {
        assert_eq!(index.remove(&ids(part)).unwrap(), 80);
    }
    index.upsert(&[0], rows.pick([0]).vectors()).unwrap();
    let oracle = Oracle::new(Hamming, &rows, &queries).among(|id| id == 0 || id >= 160);
    check_index(&index, &oracle, &queries);
    let even = SearchOptions::new(10).filter(&Filter::allow((0..900).step_by(2)));
    check_options(&index, &oracle.among(|id| id % 2 == 0), &queries, &even, EFFORT, 0.95);

    let loaded = Index::from_bytes(&saved(&index), &LoadOptions::new().device(device)).unwrap();
    assert_eq!(loaded.info(), index.info());
    loaded.compact().unwrap();
    assert_eq!((loaded.info().metric, loaded.info().dim), (Hamming, 32));
    check_index(&loaded, &oracle, &queries);

    let lost =
        Index::build_with_ids(&ids(1..160), rows.slice(1..160), &BuildOptions::new(Hamming).device(device));
    let merged = Index::merge([&index, &lost.unwrap()], &LoadOptions::new().device(device)).unwrap();
    assert_eq!(merged.info().metric, Hamming);
    check_index(&merged, &Oracle::new(Hamming, &rows, &queries), &queries);
}

fn rows_off_the_gpu(device: Device) {
    let (rows, queries) = bits(300, 24, 10);
    for home in [Home::Host, Home::Disk] {
        let index = home.build(device, Hamming, &rows);
        check_plans(&index, &Oracle::new(Hamming, &rows, &queries), &queries, 0.95);
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error}");
}

fn other_rows_are_refused(device: Device) {
    let options = BuildOptions::new(Hamming).device(device);
    let floats = Vectors::new(&[1.0f32, 0.5], 2).unwrap();
    assert_refused(
        Index::build(floats, &options),
        "row 0 has 0.5 in column 1, which is no u8; under hamming",
    );
    assert_refused(
        Index::build(Vectors::new(&[0u8; 1025], 1025).unwrap(), &options),
        "past the limit of 1024",
    );
    assert_refused(Builder::new(&options.clone().element(ElementType::F16)), "packed in u8, and not f16");

    let index = Index::build(Vectors::new(&[1u8, 2], 2).unwrap(), &options).unwrap();
    let nearest = SearchOptions::new(1);
    assert_refused(index.search(floats, &nearest), "which is no u8");
    assert_refused(index.add(&[1], floats), "which is no u8");
    let unpacked = Vectors::new(&[0u8; 16], 16).unwrap();
    assert_refused(index.search(unpacked, &nearest), "has dimension 16, but the index has 2");
    assert_refused(index.export_faiss(tempfile::tempdir().unwrap().path().join("out")), "under hamming");
}

fn rows_and_queries_on_the_gpu(device: Device) {
    const BYTES: usize = 13;
    let (rows, _) = bits(340, BYTES, 1);
    let stream = Stream::new(device).unwrap();
    let on_gpu =
        stream.upload(&Vec::from_iter((0..340).flat_map(|row| rows.row(row)).map(|&x| x as u8))).unwrap();
    let part = |first: usize, len, element| {
        DeviceVectors::new(on_gpu.address() + (BYTES * first) as u64, len, BYTES, element)
    };
    let found_ids = stream.zeros::<u64>(50).unwrap();
    let (distances, counts) = (stream.zeros::<f32>(50).unwrap(), stream.zeros::<u32>(5).unwrap());
    let found = DeviceNeighbors::new(found_ids.address(), distances.address(), counts.address());
    let (none, nearest) = (Attributes::new(), SearchOptions::new(10).plan(Plan::Graph));
    let mut builder = Builder::new(&BuildOptions::new(Hamming).device(device)).unwrap();
    // SAFETY: the stream and the arrays outlive each call, and nothing else writes them.
    let from_gpu = unsafe {
        builder.add_from_device(None, part(0, 300, ElementType::U8), &none, stream.handle()).unwrap();
        let index = builder.finish().unwrap();
        index
            .add_from_device(&ids(300..340), part(300, 40, ElementType::U8), &none, stream.handle())
            .unwrap();
        let search =
            |element| index.search_on_stream(part(335, 5, element), found, &nearest, stream.handle());
        assert_refused(search(ElementType::I8), "packed in u8, and not i8");
        search(ElementType::U8).unwrap().wait().unwrap();
        index
    };
    let from_host = build_first(device, Hamming, &rows, 300);
    add_rows(&from_host, &rows, 300..340, 40);
    assert!(saved(&from_gpu) == saved(&from_host), "the files differ");
    let expected = from_host.search(rows.slice(335..340), &nearest).unwrap();
    assert!(found_ids.download().unwrap().chunks(10).eq((0..5).map(|query| expected.ids(query))));
}
