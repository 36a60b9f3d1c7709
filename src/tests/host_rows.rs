//! Rows that stay in host memory or on disk.

use super::rig::{DIM, Rig, exact};
use crate::cuda::{BuildStream, PinnedRows};
use crate::index::Index;
use crate::types::{BuildOptions, ErrorKind, LoadOptions, Plan, Result, Rows, Vectors};

fn build(rig: &Rig, rows: Vectors<'_>, on_host: bool) -> Result<Index> {
    rig.build(rows, &BuildOptions::default().rows_on_host(on_host))
}

#[test]
fn they_are_never_on_the_device() {
    const WIDE: usize = 256;
    let rig = Rig::new();
    let values = vec![1f32; 4000 * WIDE];
    let rows = Vectors::new(&values, WIDE).unwrap();
    let held =
        |options: BuildOptions| rig.build(rows, &options).map(|_index| rig.driver.device_memory().0).unwrap();
    let on_host = held(BuildOptions::default().rows_on_host(true));
    assert_eq!(held(BuildOptions::default()) - on_host, rows.bytes().len());
    assert_eq!(held(BuildOptions::default().rows_on_disk(true)), on_host);
    rig.finish();
}

#[test]
fn byte_rows_are_walked_by_their_codes() {
    let bytes = Vectors::new(&[0u8; DIM], DIM).unwrap();
    let floats = Vectors::new(&[0.5f32; DIM], DIM).unwrap();
    for (on_host, query, kernel) in [
        (false, bytes, "block_walk_raw"),
        (false, floats, "block_walk_rows"),
        (true, bytes, "block_walk_nibbles"),
    ] {
        let rig = Rig::with_sync_launches();
        let index = build(&rig, Vectors::new(&[7u8; 200 * DIM], DIM).unwrap(), on_host).unwrap();
        rig.driver.fault_next_kernel(700);
        let error = index.search(query, &exact().plan(Plan::Graph)).unwrap_err();
        assert!(error.to_string().contains(kernel), "{error}");
    }
}

#[test]
fn they_are_padded_where_they_lie_and_read_back() {
    let rig = Rig::new();
    let stream = BuildStream::begin(&rig.gpu).unwrap();
    let rows = Rows::copy_of(Vectors::new(&[1u8, 2, 3, 4, 5, 6], 2).unwrap()).unwrap();
    let pinned = PinnedRows::new(stream.shared(), rows, 3, 3).unwrap();
    assert_eq!(rig.driver.read::<u8>(pinned.address(), 9), [1, 2, 0, 3, 4, 0, 5, 6, 0]);
    let mut back = [0; 6];
    pinned.copy(stream.shared(), 3, 5).unwrap().read(|row| (row + 2) % 3, &mut back, 2);
    assert_eq!(back, [5, 6, 1, 2, 3, 4]);
}

#[test]
fn rows_on_disk_refuse_searches_of_gpu_memory_by_name() {
    let rig = Rig::new();
    let index = rig.load(&LoadOptions::new().rows_on_disk(true)).unwrap();
    let batch = rig.batch(10, 2);
    let errors = [batch.search(&index, rig.driver.stream()).unwrap_err(), batch.prepare(&index).unwrap_err()];
    for (error, kind) in errors.iter().zip(["stream", "prepared"]) {
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(&format!("rows_on_disk takes no {kind} search")), "{error}");
    }
}

#[test]
fn they_outlive_searches_that_are_still_queued() {
    let rig = Rig::new();
    let index = rig.load(&LoadOptions::new().rows_on_host(true)).unwrap();
    let batch = rig.batch(10, 2);
    drop(batch.search(&index, rig.driver.stream()).unwrap());
    drop(index);
    assert!(batch.is_answered());
    rig.finish();
}
