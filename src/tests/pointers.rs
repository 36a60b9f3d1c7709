//! The caller's memory and streams either work or are refused by name.

use super::rig::{Batch, DIM, Rig, exact, launch, rows, search};
use crate::cuda::{DeviceQueries, Kind};
use crate::index::Index;
use crate::types::{Device, ElementType, ErrorKind, LoadOptions};

#[track_caller]
fn assert_refused(rig: &Rig, index: &Index, batch: &Batch, words: &[&str]) {
    let (errors, calls) =
        rig.driver.calls_in(|| [batch.search(index, rig.driver.stream()).err(), batch.prepare(index).err()]);
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    }
    assert!(!calls.contains(&"cuLaunchKernel"));
}

#[test]
fn device_pool_and_pinned_memory_work() {
    let rig = Rig::new();
    let index = rig.index();
    for kind in [Kind::Device, Kind::Pool, Kind::Pinned] {
        let batch = Batch::new(&rig.driver, kind, &rows(30, 5));
        batch.search(&index, rig.driver.stream()).unwrap().wait().unwrap();
        assert!(batch.is_answered(), "{kind:?}");
    }
    drop(index);
    rig.finish();
}

#[test]
fn each_wrong_array_is_refused_by_name_before_any_launch() {
    let rig = Rig::new();
    let index = rig.index();
    let good = rig.batch(0, 5);
    let room = vec![0u64; 512];
    let memory = |kind| rig.driver.memory(kind, bytemuck::cast_slice(&room));
    for (at, name) in ["the queries", "the ids", "the distances", "the counts"].into_iter().enumerate() {
        let wrong = [
            (0, "null"),
            (memory(Kind::Managed), "managed"),
            (room.as_ptr() as u64, "pageable"),
            (memory(Kind::OtherDevice), "on cuda:1"),
            (memory(Kind::Device) + 2, "aligned"),
            (memory(Kind::Device) + 4096 - 16, "allocation has 16"),
        ];
        for (address, reason) in wrong {
            let mut batch = good.clone();
            batch.addresses[at] = address;
            assert_refused(&rig, &index, &batch, &[name, reason]);
        }
    }
    let mut batch = good.clone();
    batch.addresses[3] = batch.addresses[1] + 8;
    assert_refused(&rig, &index, &batch, &["the counts", "overlap the ids"]);
    drop(index);
    rig.finish();
}

#[test]
fn a_wrong_stream_shape_or_back_end_is_refused() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(0, 1);
    let shaped = |len, dim| {
        let queries = DeviceQueries::new(batch.addresses[0], len, dim, ElementType::F32);
        index.prepare(queries, batch.arrays().1, &exact()).unwrap_err()
    };
    let on_cpu = index.copy_to(&LoadOptions::new().device(Device::Cpu)).unwrap();
    let errors = [
        (batch.search(&index, rig.driver.alien_stream()).unwrap_err(), "primary context"),
        (shaped(1, DIM + 1), "dimension 9"),
        (shaped(usize::MAX, DIM), "past the limit"),
        (batch.prepare(&on_cpu).unwrap_err(), "on the CPU"),
    ];
    for (error, reason) in errors {
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn a_bad_query_row_is_reported_to_its_own_search_only() {
    let rig = Rig::new();
    let index = rig.index();
    let stream = rig.driver.stream();
    let mut values = rows(0, 3);
    values[2 * DIM] = f32::NAN;
    let bad = Batch::new(&rig.driver, Kind::Device, &values);
    let good = rig.batch(0, 3);
    let error = bad.search(&index, stream).unwrap().wait().unwrap_err();
    assert!(error.to_string().contains("query row 2"), "{error}");
    good.search(&index, stream).unwrap().wait().unwrap();
    // This one's verdict is written after its handle is gone.
    drop(bad.search(&index, stream).unwrap());
    good.search(&index, stream).unwrap().wait().unwrap();

    let mut prepared = bad.prepare(&index).unwrap();
    launch(&mut prepared, stream).unwrap();
    rig.driver.synchronize(stream);
    assert!(prepared.check().unwrap_err().to_string().contains("query row 2"));
    prepared.check().unwrap();
    drop((prepared, index));
    rig.finish();
}

#[test]
fn an_empty_batch_launches_nothing() {
    let rig = Rig::new();
    let index = rig.index();
    let stream = rig.driver.stream();
    let empty = Batch { addresses: [0; 4], expected: Vec::new(), driver: rig.driver.clone() };
    let (_, calls) = rig.driver.calls_in(|| {
        search(&index, 0, 0).unwrap();
        empty.search(&index, stream).unwrap().wait().unwrap();
        launch(&mut empty.prepare(&index).unwrap(), stream).unwrap();
    });
    assert!(!calls.contains(&"cuLaunchKernel"));
    drop(index);
    rig.finish();
}
