//! Each driver call of each operation fails in turn: with a harmless code, a panic and a fatal code.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::rig::{Batch, DIM, K, ROWS, Rig, begin, check, exact, finish, graph, launch, rows, search};
use super::writes;
use crate::cuda::{DeviceVectors, Kind, Mishap, PendingSearch, Simulated, Stream, System};
use crate::index::{Filter, Index};
use crate::types::{
    Advice, Attributes, BuildOptions, ElementType, Error, ErrorKind, LoadOptions, Plan, Result, Vectors,
};

const OUT_OF_MEMORY: u32 = 2;
/// A code from some future driver.
const UNKNOWN: u32 = 12_345;
const ELSEWHERE: &str = "a panic on another thread";

/// Strikes one call of `operation`. Gives the call's name and the outcome, or nothing past the last call.
fn strike(
    rig: &Rig,
    calls_before: usize,
    mishap: Mishap,
    operation: impl FnOnce() -> Result<()>,
) -> Option<(&'static str, std::thread::Result<Result<()>>)> {
    rig.driver.plan(None, calls_before, mishap);
    let outcome = catch_unwind(AssertUnwindSafe(operation));
    rig.driver.struck().pop().map(|call| (call, outcome))
}

fn assert_names(error: &Error, call: &str, code: u32) {
    let failure = error.driver().unwrap_or_else(|| panic!("{error}"));
    assert_eq!((failure.operation, failure.code), (call, code));
    assert!(error.location().file().contains("cuda"), "{}", error.location());
}

/// `operation` is given a fresh index, and checks its own answers.
fn sweep(operation: impl Fn(&Rig, &Index) -> Result<()>) {
    sweep_on(Rig::new, operation);
}

fn sweep_on(new_rig: fn() -> Rig, operation: impl Fn(&Rig, &Index) -> Result<()>) {
    sweep_in_steps(1, new_rig, operation);
}

/// Strikes one call in every `step`.
fn sweep_in_steps(step: usize, new_rig: fn() -> Rig, operation: impl Fn(&Rig, &Index) -> Result<()>) {
    for calls_before in (0..).step_by(step) {
        let rig = new_rig();
        let index = rig.index();
        let Some((call, outcome)) =
            strike(&rig, calls_before, Mishap::Code(OUT_OF_MEMORY), || operation(&rig, &index))
        else {
            assert!(calls_before > 5);
            return;
        };
        let Err(error) = outcome.unwrap() else {
            // Only a measurement or a `Drop` keeps a failure to itself, and may leak what it cannot free.
            drop(index);
            rig.close();
            continue;
        };
        // A `Drop` that cannot order its work retires the GPU, which the next call reports.
        assert_names(&error, call, OUT_OF_MEMORY);
        if error.kind() == ErrorKind::DeviceLost {
            drop(index);
            rig.close();
            continue;
        }
        assert_eq!((error.kind(), error.advice()), (ErrorKind::OutOfMemory, Advice::Retry));
        operation(&rig, &index).unwrap();
        drop(index);
        assert_eq!(rig.close(), [""; 0], "after {call} failed");

        for retry in [false, true] {
            let rig = new_rig();
            let index = rig.index();
            let (_, outcome) = strike(&rig, calls_before, Mishap::Panic, || operation(&rig, &index)).unwrap();
            assert!([call, ELSEWHERE].contains(outcome.unwrap_err().downcast_ref().unwrap()));
            if retry {
                operation(&rig, &index).unwrap();
            }
            drop(index);
            assert_eq!(rig.close(), [""; 0], "after {call} panicked");
        }

        let rig = new_rig();
        let index = rig.index();
        let (_, outcome) =
            strike(&rig, calls_before, Mishap::Code(UNKNOWN), || operation(&rig, &index)).unwrap();
        let (later, calls) = rig.driver.calls_in(|| search(&index, 0, 1));
        for error in [outcome.unwrap().unwrap_err(), later.unwrap_err()] {
            assert_names(&error, call, UNKNOWN);
            assert_eq!((error.kind(), error.advice()), (ErrorKind::DeviceLost, Advice::RetireDevice));
        }
        assert_eq!(calls, [""; 0]);
        drop(index);
        rig.close();
    }
}

#[test]
fn opening_a_gpu() {
    for calls_before in 0.. {
        let driver = Simulated::new();
        let open = || System::start(driver.clone())?.gpu(0);
        driver.plan(None, calls_before, Mishap::Code(OUT_OF_MEMORY));
        let outcome = open();
        let Some(call) = driver.struck().pop() else { return assert!(calls_before > 10) };
        if let Err(error) = outcome {
            assert_names(&error, call, OUT_OF_MEMORY);
            open().unwrap();
            assert_eq!([driver.leaks(), driver.violations()].concat(), [""; 0], "after {call} failed");
        }
    }
}

#[test]
fn a_build() {
    let values = rows(0, 70);
    let options = BuildOptions::default().keep_host_copy(true);
    sweep(|rig, _| rig.build(Vectors::new(&values, DIM)?, &options).map(drop));
}

#[test]
fn a_load() {
    sweep(|rig, _| rig.load(&LoadOptions::new()).map(drop));
}

#[test]
fn a_build_with_rows_on_the_host() {
    let values = rows(0, 130);
    let options = BuildOptions::default().rows_on_host(true).keep_host_copy(true);
    sweep(|rig, _| rig.build(Vectors::new(&values, DIM)?, &options).map(drop));
}

/// The rows outgrow plain memory, and then several mapped pieces.
#[test]
fn a_build_from_batches() {
    let values = rows(0, 100);
    let stream_in = |rig: &Rig, options: &BuildOptions| {
        let on_gpu = rig.driver.memory(Kind::Device, bytemuck::cast_slice(&values));
        let mut builder = rig.builder(options);
        (0..2).try_for_each(|_| builder.add(None, Vectors::new(&values, DIM)?))?;
        let rows = DeviceVectors::new(on_gpu, 50, DIM, ElementType::F32);
        // SAFETY: the simulated driver checks every handle and access.
        unsafe { builder.add_from_device(None, rows, &Attributes::new(), rig.driver.stream()) }
            .map(|()| builder)
    };
    let options = BuildOptions::default().memory_budget(64 << 20);
    sweep(|rig, _| stream_in(rig, &options)?.finish().map(|index| assert_eq!(index.info().len, 250)));
    sweep_on(Rig::without_pools, |rig, _| stream_in(rig, &options).map(drop));
    sweep(|rig, _| stream_in(rig, &options.clone().rows_on_disk(true)).map(drop));
}

/// A builder goes on after any failure that allows it.
#[test]
fn a_batch_that_is_tried_again() {
    let values = rows(0, 200);
    for calls_before in 0.. {
        let rig = Rig::new();
        let mut builder = rig.builder(&BuildOptions::default());
        let mut add = || builder.add(None, Vectors::new(&values, DIM)?);
        add().unwrap();
        let Some((_, outcome)) = strike(&rig, calls_before, Mishap::Code(OUT_OF_MEMORY), &mut add) else {
            return assert!(calls_before > 10);
        };
        if outcome.unwrap().is_err_and(|error| error.advice() == Advice::Retry) && add().is_ok() {
            assert_eq!(builder.finish().unwrap().info().len, 400);
            rig.finish();
        }
    }
}

#[test]
fn a_load_with_rows_on_disk_and_its_searches() {
    sweep(|rig, _| {
        let index = rig.load(&LoadOptions::new().rows_on_disk(true))?;
        let values = rows(5, 2);
        [Plan::Graph, Plan::Exact]
            .into_iter()
            .try_for_each(|plan| index.search(Vectors::new(&values, DIM)?, &exact().plan(plan)).map(drop))
    });
}

#[test]
fn a_load_with_rows_on_the_host() {
    sweep(|rig, _| rig.load(&LoadOptions::new().rows_on_host(true)).map(drop));
}

#[test]
fn a_copy_to_the_host() {
    sweep(|_, index| index.copy_to(&LoadOptions::new().device(crate::Device::Cpu)).map(drop));
}

#[test]
fn a_small_host_search() {
    sweep(|_, index| search(index, 5, 2));
}

#[test]
fn a_lone_walk() {
    sweep(|_, index| index.search(Vectors::new(&rows(5, 1), DIM)?, &exact().plan(Plan::Graph)).map(drop));
}

/// Its launches outlast its answers: a walk for each warp, and then the longer ones and the scan.
#[test]
fn a_batch_of_walks() {
    sweep(|_, index| {
        let found = index.search(Vectors::new(&rows(5, 40), DIM)?, &exact().plan(Plan::Graph))?;
        check(&found, 5, 40);
        Ok(())
    });
}

#[test]
fn asynchronous_searches() {
    for options in [|| graph(K), || graph(K).filter(&Filter::deny([1])), exact] {
        sweep(|_, index| match finish(begin(index, &options(), 5, 2)) {
            Err(error) if error.to_string().contains("panicked") => {
                std::panic::resume_unwind(Box::new(ELSEWHERE))
            }
            found => found.map(|found| check(&found, 5, 2)),
        });
    }
}

#[test]
fn a_large_host_search() {
    sweep(|_, index| search(index, 5, 7000));
}

/// Three streams share two workspaces, and each search needs more scratch than the one before.
#[test]
fn searches_on_the_callers_streams() {
    let searches = |rig: &Rig, index: &Index| {
        let batches = [1, 20, 400].map(|count| rig.batch(5, count));
        let search = |batch: &Batch| batch.search_with(index, &exact().timed(true), rig.driver.stream());
        for (pending, batch) in batches.iter().map(search).collect::<Result<Vec<_>>>()?.iter().zip(&batches) {
            pending.poll()?;
            pending.wait()?;
            assert!(batch.is_answered());
        }
        Ok(())
    };
    sweep(searches);
    sweep_on(Rig::without_pools, searches);
}

#[test]
fn filtered_searches() {
    let searches = |rig: &Rig, index: &Index| {
        let values = rows(5, 2);
        let batch = rig.batch(5, 2);
        let filters = [Filter::allow(0..3), Filter::deny(0..3)];
        index.search(Vectors::new(&values, DIM)?, &exact().filter_each(&filters))?;
        batch.search_with(index, &exact().filter_each(&filters), rig.driver.stream())?.wait()?;
        let stream = rig.driver.stream();
        let search = |last| batch.search_with(index, &exact().filter(&Filter::allow(0..last)), stream);
        [search(10)?, search(20)?].iter().try_for_each(PendingSearch::wait)
    };
    sweep(searches);
    sweep_on(Rig::without_pools, searches);
}

/// Requires that a write which fails or panics has published nothing, and that one which ends has.
fn sweep_write(options: LoadOptions, write: impl Fn(&Index) -> Result<()>) {
    sweep(|rig, _| {
        // The write under test finds lists that have moved, and removed rows.
        let index = rig.driver.unharmed(|| {
            let index = rig.load(&options).unwrap();
            (1000..1002).for_each(|id| writes::add(&index, id, 1).unwrap());
            index.remove(&[0]).unwrap();
            index
        });
        // Freeing a snapshot is the drop of an index, which the other sweeps strike, so this one keeps it.
        let before = index.pin();
        let outcome = catch_unwind(AssertUnwindSafe(|| write(&index)));
        assert_eq!(std::ptr::eq(&*before, &*index.pin()), !matches!(outcome, Ok(Ok(()))));
        if matches!(&outcome, Ok(Err(error)) if error.advice() == Advice::Retry) {
            write(&index).unwrap();
        }
        rig.driver.unharmed(|| (drop(before), index.0.snapshot.write(|_| Ok((None, ()))).unwrap()));
        rig.driver.unharmed(|| drop(index));
        outcome.unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    });
}

#[test]
fn an_add() {
    sweep_write(LoadOptions::new(), |index| writes::add(index, 2000, 3));
}

#[test]
fn an_add_that_outgrows_rows_on_the_host() {
    sweep_write(LoadOptions::new().rows_on_host(true).keep_host_copy(true), |index| {
        writes::add(index, 2000, 20)
    });
}

#[test]
fn an_add_to_rows_on_disk() {
    sweep_write(LoadOptions::new().rows_on_disk(true), |index| writes::add(index, 2000, 3));
}

#[test]
fn an_add_from_the_device() {
    sweep(|rig, index| {
        let on_gpu = rig.driver.memory(Kind::Device, bytemuck::cast_slice(&rows(7, 2)));
        let rows = DeviceVectors::new(on_gpu, 2, DIM, ElementType::F32);
        // The snapshot that it replaces is freed by a drop, which other sweeps strike.
        let _before = index.pin();
        // SAFETY: the simulated driver checks every handle and access.
        unsafe { index.upsert_from_device(&[2000, 2001], rows, &Attributes::new(), rig.driver.stream()) }
    });
}

#[test]
fn an_upsert() {
    sweep_write(LoadOptions::new(), |index| index.upsert(&[5], Vectors::new(&rows(7, 1), DIM)?));
}

#[test]
fn a_removal() {
    sweep_write(LoadOptions::new(), |index| index.remove(&[5, 6]).map(drop));
}

/// With attributes, and beside a reader of the slots that it takes. Its calls are too many to strike each.
#[test]
fn a_write_that_does_upkeep_and_moves_the_index() {
    let write = |index: &Index, first: u64| {
        let attributes = Attributes::new().tags("tags", (first..first + 20).map(|id| [id.to_string()]));
        index.upsert_with_attributes(
            &Vec::from_iter(0..20),
            Vectors::new(&rows(first, 20), DIM)?,
            &attributes,
        )
    };
    sweep_in_steps(41, Rig::new, |rig, _| {
        let index = rig.driver.unharmed(|| {
            let attributes = Attributes::new().tags("tags", [["old"]; ROWS]);
            let mut builder = rig.builder(&BuildOptions::default());
            builder
                .add_with_attributes(None, Vectors::new(&rows(0, ROWS), DIM).unwrap(), &attributes)
                .unwrap();
            builder.finish().unwrap()
        });
        let first = index.pin();
        rig.driver.unharmed(|| (1..3).try_for_each(|round| write(&index, 20 * round))).unwrap();
        let before = index.pin();
        let outcome = catch_unwind(AssertUnwindSafe(|| write(&index, 60)));
        assert_eq!(std::ptr::eq(&*before, &*index.pin()), !matches!(outcome, Ok(Ok(()))));
        let is_moved = writes::rows_address(&index) != first.store.searcher()?.device.descriptor.rows.data;
        assert!(
            is_moved
                || !matches!(outcome, Ok(Ok(())))
                || index.pin().catalog().len() > before.catalog().len()
        );
        rig.driver.unharmed(|| (drop((first, before)), index.0.snapshot.write(|_| Ok((None, ()))).unwrap()));
        rig.driver.unharmed(|| drop(index));
        outcome.unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    });
}

#[test]
fn saving_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    sweep(|rig, index| {
        let add = || index.add(&[1000 + index.info().len as u64], Vectors::new(&rows(5, 1), DIM)?);
        rig.driver.unharmed(|| index.save(&path).and_then(|()| add())).unwrap();
        let outcome = index.save_changes(&path);
        let saved = Index::info_of_file(&path, &LoadOptions::new().device(crate::Device::Cpu)).unwrap().len;
        assert_eq!(saved, index.info().len - usize::from(outcome.is_err()));
        outcome
    });
}

#[test]
fn a_compaction() {
    sweep_write(LoadOptions::new(), Index::compact);
}

#[test]
fn a_get() {
    sweep(|_, index| index.get(&[5, 6]).map(|rows| assert!(rows.iter().all(Option::is_some))));
}

#[test]
fn a_prepared_launch() {
    sweep(|rig, index| {
        let batch = rig.batch(5, 2);
        launch(&mut batch.prepare(index)?, rig.driver.stream())
    });
}

#[test]
fn a_capture() {
    struct Capture<'a>(&'a Simulated, usize);
    impl Drop for Capture<'_> {
        fn drop(&mut self) {
            self.0.destroy_graph(self.0.end_capture(self.1).expect("the capture is still valid"));
        }
    }
    sweep(|rig, index| {
        let mut prepared = rig.batch(5, 2).prepare(index)?;
        let stream = rig.driver.stream();
        rig.driver.begin_capture(stream);
        let _capture = Capture(&rig.driver, stream);
        launch(&mut prepared, stream)
    });
}

#[test]
fn the_callers_buffers() {
    sweep(|rig, _| {
        let stream = Stream::on(&rig.gpu)?;
        assert_eq!(stream.upload(&[7u32, 8])?.download()?, [7, 8]);
        assert_eq!(stream.zeros::<u64>(2)?.download()?, [0, 0]);
        assert_eq!(stream.zeros::<u8>(0)?.download()?, []);
        stream.synchronize()
    });
}
