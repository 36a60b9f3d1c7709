//! Data arrives whole, although copies run late and staging memory is reused.

use super::rig::{Rig, search};
use crate::cuda::BuildStream;

#[test]
fn rows_are_padded_on_the_way_in_and_cut_on_the_way_out() {
    let rig = Rig::new();
    for (count, row_bytes, stride) in
        [(0, 4, 16), (1, 3, 16), (9000, 33, 48), (9000, 64, 64), (20, 32_768, 32_768)]
    {
        let bytes: Vec<u8> = (0..count * row_bytes).map(|at| (at % 251) as u8 + 1).collect();
        let stream = BuildStream::begin(&rig.gpu).unwrap();
        let buffer = stream.alloc(count * stride).unwrap();
        stream.fill(buffer.address(), 0xff, buffer.len()).unwrap();
        stream.upload_rows(buffer.address(), stride, &bytes, row_bytes).unwrap();

        let mut padded = vec![0; count * stride];
        let mut cut = vec![0; bytes.len()];
        stream.download(buffer.address(), &mut padded).unwrap();
        stream.download_rows(buffer.address(), stride, &mut cut, row_bytes).unwrap();
        let pad = |row: &[u8]| [row, &vec![0; stride - row_bytes]].concat();
        assert!(padded == bytes.chunks(row_bytes).flat_map(pad).collect::<Vec<u8>>() && cut == bytes);
    }
    rig.finish();
}

#[test]
fn a_buffer_may_be_dropped_while_its_work_is_queued() {
    let rig = Rig::new();
    let stream = BuildStream::begin(&rig.gpu).unwrap();
    let buffer = stream.alloc(64).unwrap();
    stream.fill(buffer.address(), 1, 64).unwrap();
    drop(buffer);
    assert_eq!(rig.driver.device_memory(), (0, 0));
    drop(stream);
    rig.finish();
}

#[test]
fn host_batches_of_every_size_come_back_in_order() {
    let rig = Rig::new();
    let index = rig.index();
    // In the pinned batch, just past it, and in several slices of which the last is small or large.
    for count in [1, 100, 3000, 3200, 6242, 12_500, 17_000] {
        search(&index, 9, count).unwrap();
    }
    let before = rig.driver.device_memory();
    search(&index, 9, 60_000).unwrap();
    assert_eq!(rig.driver.device_memory(), before);
    drop(index);
    rig.finish();
}
