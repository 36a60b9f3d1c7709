//! Rows that come in batches, or from GPU memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use warpwalk::gpu::{DeviceVectors, Stream};
use warpwalk::{
    Attributes, BuildOptions, Builder, Device, ElementType, ErrorKind, Index, LoadOptions, Metric, Result,
    SaveOptions, Vectors,
};

use crate::files::saved;
use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{build, check_index, ids};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        batches_and_a_budget_change_nothing,
        input_that_is_sorted_by_cluster,
        a_refused_batch_changes_nothing,
        floats_are_stored_as_halves,
        a_load_and_a_save_report_and_stop,
    );
    suite.add_on_gpu("streamed::rows_on_the_gpu_give_the_same_index", rows_on_the_gpu_give_the_same_index);
    suite.add_on_gpu("streamed::bad_rows_on_the_gpu_are_named", bad_rows_on_the_gpu_are_named);
}

fn on(device: Device) -> BuildOptions {
    BuildOptions::default().device(device)
}

fn in_batches(rows: &Data, ids: Option<&[u64]>, ends: &[usize], options: &BuildOptions) -> Result<Index> {
    let mut builder = Builder::new(options)?;
    for &end in ends {
        let part = builder.len()..end;
        builder.add(ids.map(|ids| &ids[part.clone()]), rows.slice(part))?;
    }
    builder.finish()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, message: &str) {
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::InvalidInput, message));
}

fn batches_and_a_budget_change_nothing(device: Device) {
    let rows = Data::embedded(2500, 21, 130);
    let ids = Vec::from_iter((0..2500).map(|row| 9000 - 3 * row));
    for (metric, ids) in [(METRICS[1], None), (METRICS[2], Some(&ids[..]))] {
        let options = BuildOptions::new(metric).device(device);
        let whole = ids.map_or_else(
            || Index::build(rows.vectors(), &options),
            |ids| Index::build_with_ids(ids, rows.vectors(), &options),
        );
        // A GPU then has room for the candidates of half the rows at a time.
        let streamed =
            in_batches(&rows, ids, &[0, 1, 1, 2, 700, 2499, 2500], &options.memory_budget(20 << 20));
        assert!(saved(&streamed.unwrap()) == saved(&whole.unwrap()), "the files differ under {metric}");
    }
}

/// The first batch is a tight cluster, far from the rest and on another scale.
fn input_that_is_sorted_by_cluster(device: Device) {
    let all = Data::embedded(1540, 24, 131).map(|row, _, x| if row < 300 { 500.0 + 1e-2 * x } else { x });
    let rows = all.pick(20..1520);
    let queries = all.pick((0..20).chain(1520..1540));
    let index = in_batches(&rows, None, &[280, 900, 1500], &on(device)).unwrap();
    check_index(&index, &Oracle::new(Metric::SquaredL2, &rows, &queries), &queries);
}

fn a_refused_batch_changes_nothing(device: Device) {
    let rows = Data::normal(40, 3, 132);
    for options in [on(device), on(device).rows_on_host(true), on(device).rows_on_disk(true)] {
        let mut builder = Builder::new(&options).unwrap();
        let nan = [0.0, 0.0, 0.0, 0.0, f32::NAN, 0.0];
        assert_refused(builder.add(None, Vectors::new(&nan, 2).unwrap()), "row 2 has NaN in column 0");
        builder.add(None, rows.slice(0..30)).unwrap();
        assert_refused(builder.add(None, Vectors::new(&nan, 3).unwrap()), "row 31 has NaN in column 1");
        assert_refused(
            builder.add(None, Vectors::new(&nan, 2).unwrap()),
            "row 30 has dimension 2, but earlier rows have 3",
        );
        let bytes = Vectors::new(&[1u8; 3], 3).unwrap();
        assert_refused(
            builder.add(None, bytes),
            "row 30 is u8, but earlier rows are f32: name the type to store",
        );
        assert_refused(
            builder.add(Some(&[7]), rows.slice(30..31)),
            "row 30 has an id, but earlier rows have none",
        );
        assert_refused(builder.add(Some(&[7]), rows.slice(30..32)), "there are 1 ids for 2 rows");
        builder.add(None, rows.slice(30..40)).unwrap();
        assert!(saved(&builder.finish().unwrap()) == saved(&build(device, Metric::SquaredL2, &rows)));
    }
    assert_refused(
        in_batches(&rows, Some(&[5, 6, 7, 6]), &[2, 4], &on(device)),
        "row 3 repeats id 6 of row 1",
    );
    assert_refused(
        in_batches(&rows, None, &[], &on(device)),
        "there was no batch of rows, so their dimension is unknown",
    );
    assert_eq!(in_batches(&rows, None, &[0], &on(device)).unwrap().info().dim, 3);
}

fn floats_are_stored_as_halves(device: Device) {
    let rows = Data::embedded(300, 9, 133);
    let halves = rows.stored_as(ElementType::F16);
    let options = on(device).element(ElementType::F16);
    let mut builder = Builder::new(&options).unwrap();
    builder.add(None, rows.slice(0..200)).and_then(|()| builder.add(None, halves.slice(200..300))).unwrap();
    assert!(saved(&builder.finish().unwrap()) == saved(&build(device, Metric::SquaredL2, &halves)));
    let too_large = rows.map(|row, column, x| if (row, column) == (250, 4) { 70_000.0 } else { x });
    assert_refused(
        in_batches(&too_large, None, &[200, 300], &options),
        "row 250 has 70000 in column 4, which is no f16",
    );
}

/// Each is stopped at every one of its reports in turn.
fn a_load_and_a_save_report_and_stop(device: Device) {
    let index = build(device, Metric::SquaredL2, &Data::normal(200, 4, 134));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let after = |calls: usize| {
        let seen = Arc::new(AtomicUsize::new(0));
        move || seen.fetch_add(1, Ordering::Relaxed) >= calls
    };
    let save = |calls| index.save_with(&path, &SaveOptions::new().cancel_when(after(calls)));
    let stopped = (0..).map_while(|calls| save(calls).err()).inspect(|error| {
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Cancelled, "the save was cancelled"));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    });
    assert!(stopped.count() >= 3);

    let options = LoadOptions::new().device(device);
    let load = |calls| Index::load(&path, &options.clone().cancel_when(after(calls)));
    let stopped = (0..).map_while(|calls| load(calls).err());
    assert!(stopped.inspect(|error| assert_eq!(error.to_string(), "the load was cancelled")).count() >= 3);
    let (report, shares) = std::sync::mpsc::channel();
    let loaded = Index::load(&path, &options.progress(move |share| report.send(share).unwrap())).unwrap();
    let shares = Vec::from_iter(shares.try_iter());
    assert!(shares.is_sorted() && shares[0] < 1.0 && shares.last() == Some(&1.0), "{shares:?}");
    assert_eq!(loaded.info(), Index::info_of_file(&path, &LoadOptions::new().device(device)).unwrap());
}

fn rows_on_the_gpu_give_the_same_index(device: Device) {
    const DIM: usize = 13;
    let rows = Data::embedded(400, DIM, 135);
    let stream = Stream::new(device).unwrap();
    let on_gpu = stream.upload(&Vec::from_iter((0..400).flat_map(|row| rows.row(row)).copied())).unwrap();
    let part = |first: usize, len| {
        DeviceVectors::new(on_gpu.address() + (4 * DIM * first) as u64, len, DIM, ElementType::F32)
    };
    for options in [
        on(device),
        on(device).element(ElementType::F16),
        on(device).element(ElementType::Bf16),
        on(device).rows_on_host(true),
        on(device).rows_on_disk(true).keep_host_copy(true),
    ] {
        let mut builder = Builder::new(&options).unwrap();
        builder.add(None, rows.slice(0..101)).unwrap();
        // SAFETY: the stream and the rows outlive each call, and nothing writes them.
        let from_gpu = unsafe {
            builder.add_from_device(None, part(101, 199), &Attributes::new(), stream.handle()).unwrap();
            let index = builder.finish().unwrap();
            index
                .add_from_device(&ids(300..340), part(300, 40), &Attributes::new(), stream.handle())
                .unwrap();
            index.upsert_from_device(&[5, 900], part(340, 2), &Attributes::new(), stream.handle()).unwrap();
            index
        };
        let from_host = Index::build(rows.slice(0..300), &options).unwrap();
        from_host.add(&ids(300..340), rows.slice(300..340)).unwrap();
        from_host.upsert(&[5, 900], rows.slice(340..342)).unwrap();
        assert!(saved(&from_gpu) == saved(&from_host), "the files differ with {options:?}");
    }
}

fn bad_rows_on_the_gpu_are_named(device: Device) {
    let stream = Stream::new(device).unwrap();
    let values = stream.upload(&[1.0f32, 2.0, 3.0, 0.5, 7e4, 0.0, 0.0, f32::INFINITY]).unwrap();
    let add = |options: BuildOptions, address, len| {
        let mut builder = Builder::new(&options).unwrap();
        builder.add(None, Vectors::new(&[0f32; 20], 2).unwrap()).unwrap();
        // SAFETY: the stream and the values outlive the call, and other addresses are refused unread.
        unsafe {
            builder.add_from_device(
                None,
                DeviceVectors::new(address, len, 2, ElementType::F32),
                &Attributes::new(),
                stream.handle(),
            )
        }
    };
    let at = values.address();
    assert_refused(add(on(device), at, 4), "row 13 has infinity in column 1");
    assert_refused(
        add(on(device).element(ElementType::F16), at, 4),
        "row 12 has 70000 in column 0, which is no f16",
    );
    assert_refused(
        add(on(device).element(ElementType::U8).rows_on_host(true), at, 4),
        "row 11 has 0.5 in column 1, which is no u8",
    );
    assert_refused(add(on(device), 0, 1), "the rows at 0x0 are a null pointer");
    assert_refused(
        add(on(Device::Cpu), at, 1),
        "the index is on the CPU, so it cannot take rows from GPU memory",
    );
}
