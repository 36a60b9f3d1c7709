//! What each kind of failure tells the caller, and what still works after it.

use std::time::Duration;

use super::rig::{DIM, K, Rig, exact, rows, search};
use crate::cuda::{Mishap, Simulated, System, select};
use crate::index::{Index, SearchOptions};
use crate::types::{
    Advice, Backend, BuildOptions, Device, ElementType, ErrorKind, LoadOptions, Plan, Vectors,
};

const ILLEGAL_ADDRESS: u32 = 700;

#[test]
fn each_code_says_what_to_do() {
    let sticky =
        [4, 214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 811, 911, 999];
    let table: [(&[u32], _, _); 7] = [
        (&[2], ErrorKind::OutOfMemory, Advice::Retry),
        (&[46, 802], ErrorKind::DeviceUnavailable, Advice::Retry),
        (&[1, 400, 401, 701, 720], ErrorKind::Driver, Advice::FixCall),
        (&[304], ErrorKind::Driver, Advice::Retry),
        (&[900, 901, 906, 908], ErrorKind::Capture, Advice::FixCall),
        (&sticky, ErrorKind::DeviceLost, Advice::RetireDevice),
        (&[12_345, u32::MAX], ErrorKind::DeviceLost, Advice::RetireDevice),
    ];
    for (codes, kind, advice) in table {
        for &code in codes {
            let rig = Rig::new();
            let index = rig.index();
            rig.driver.plan(Some("cuLaunchKernel"), 0, Mishap::Code(code));
            let error = search(&index, 0, 1).unwrap_err();
            assert_eq!((error.kind(), error.advice()), (kind, advice), "{error}");
            assert_eq!(search(&index, 0, 1).is_err(), advice == Advice::RetireDevice, "{error}");
        }
    }
}

#[test]
fn a_refusal_to_pin_memory_spares_the_gpu() {
    let rig = Rig::new();
    let index = rig.index();
    let load = || rig.load(&LoadOptions::new().rows_on_host(true));
    rig.driver.plan(Some("cuMemHostRegister"), 0, Mishap::Code(304));
    let error = load().unwrap_err();
    assert_eq!((error.kind(), error.advice()), (ErrorKind::OutOfMemory, Advice::Retry), "{error}");
    search(&index, 0, 1).unwrap();
    search(&load().unwrap(), 0, 1).unwrap();
}

#[test]
fn a_fault_reaches_every_waiter_with_its_first_cause_and_what_was_in_flight() {
    let rig = Rig::new();
    let index = rig.index();
    rig.batch(0, 9).search(&index, rig.driver.stream()).unwrap().wait().unwrap();
    let pending = [2, 3].map(|count| rig.batch(0, count).search(&index, rig.driver.stream()).unwrap());
    rig.driver.fault_next_kernel(ILLEGAL_ADDRESS);
    // A second thread meets the fault while the first is inside its own wait.
    let other = index.clone();
    let meet = move || drop(search(&other, 0, 1).unwrap_err());
    rig.driver.plan(Some("cuEventSynchronize"), 0, Mishap::Interruption(Box::new(meet)));
    let first = pending[0].wait().unwrap_err();

    let failure = first.driver().unwrap();
    assert_eq!((&*failure.name, failure.operation), ("CUDA_ERROR_ILLEGAL_ADDRESS", "cuStreamSynchronize"));
    let message = first.to_string();
    for operation in
        ["host search (batch of 1,", "stream search (batch of 2,", "batch of 3, k = 4, exact plan"]
    {
        assert!(message.contains(operation), "{message}");
    }
    assert!(!message.contains("batch of 9"), "{message}");

    let (later, calls) = rig.driver.calls_in(|| {
        let errors =
            [pending[1].poll().err(), search(&index, 0, 1).err(), rig.load(&LoadOptions::new()).err()];
        drop((pending, index));
        errors
    });
    assert!(later.into_iter().all(|error| error.unwrap().to_string() == message));
    assert_eq!(calls, [""; 0]);
    rig.close();
}

#[test]
fn the_debug_switch_pins_a_fault_to_its_launch() {
    let rig = Rig::with_sync_launches();
    let index = rig.index();
    rig.driver.fault_next_kernel(ILLEGAL_ADDRESS);
    let options = SearchOptions::new(K).plan(Plan::Graph);
    let error = rig.batch(0, 1).search_with(&index, &options, rig.driver.stream()).unwrap_err();
    assert!(error.to_string().contains("noticed at kernel \"block_walk"), "{error}");
}

#[test]
fn a_host_copy_is_saved_and_searched_after_a_fault() {
    let rig = Rig::new();
    let kept = rig.load(&LoadOptions::new().keep_host_copy(true)).unwrap();
    let bare = rig.index();
    rig.driver.fault_next_kernel(ILLEGAL_ADDRESS);
    search(&kept, 0, 1).unwrap_err();

    let folder = tempfile::tempdir().unwrap();
    let on_cpu = LoadOptions::new().device(Device::Cpu);
    let path = folder.path().join("index.ww");
    assert_eq!(bare.save(&path).unwrap_err().kind(), ErrorKind::DeviceLost);
    assert!(!path.exists());
    kept.save(&path).unwrap();
    for index in [kept.copy_to(&on_cpu).unwrap(), Index::load(&path, &on_cpu).unwrap()] {
        let found = index.search(Vectors::new(&rows(42, 1), DIM).unwrap(), &exact()).unwrap();
        assert_eq!((found.backend(), found.ids(0)[0]), (Backend::Cpu, 42));
    }
}

#[test]
fn not_ready_is_a_state() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(3, 2);
    let stream = rig.driver.stream();
    let pending = batch.search_with(&index, &exact().timed(true), stream).unwrap();
    assert_eq!(rig.driver.without_waiting(|| (pending.poll().unwrap(), pending.elapsed())), (false, None));
    rig.driver.run_queued();
    assert_eq!((pending.poll().unwrap(), pending.elapsed()), (true, Some(Duration::from_millis(250))));
    drop(pending);

    let untimed = batch.search(&index, stream).unwrap();
    untimed.wait().unwrap();
    assert_eq!(untimed.elapsed(), None);
    drop((untimed, index));
    rig.finish();
}

#[test]
fn a_failed_measurement_cannot_fail_a_search() {
    let timing_calls = [
        ("cuEventCreate", 0, 2),
        ("cuEventCreate", 1, 2),
        ("cuEventRecord", 0, 1),
        ("cuEventRecord", 2, 1),
        ("cuEventElapsedTime", 0, 999),
    ];
    for (call, calls_before, code) in timing_calls {
        let rig = Rig::new();
        let index = rig.index();
        let batch = rig.batch(3, 2);
        let stream = rig.driver.stream();
        rig.batch(0, 2).search(&index, stream).unwrap().wait().unwrap();
        rig.driver.plan(Some(call), calls_before, Mishap::Code(code));
        let pending = batch.search_with(&index, &exact().timed(true), stream).unwrap();
        pending.wait().unwrap();
        assert_eq!((pending.elapsed(), rig.driver.struck()), (None, vec![call]));
        assert!(batch.is_answered());
        search(&index, 0, 1).unwrap();
        drop((pending, index));
        rig.finish();
    }
}

#[test]
fn out_of_memory_names_the_bytes_gives_all_back_and_may_be_retried() {
    let rig = Rig::new();
    let values = rows(0, 2000);
    let build = || rig.build(Vectors::new(&values, DIM)?, &BuildOptions::default());
    // The rows and edges fit, but the build's working memory does not.
    rig.driver.set_capacity(400_000);
    let error = build().err().unwrap();
    let shortfall = error.shortfall().unwrap();
    assert_eq!((error.kind(), error.advice()), (ErrorKind::OutOfMemory, Advice::Retry));
    assert!(shortfall.free < shortfall.wanted && shortfall.free < 400_000, "{error}");
    assert!(
        [shortfall.wanted, shortfall.free].iter().all(|bytes| error.to_string().contains(&bytes.to_string()))
    );
    assert_eq!(rig.driver.device_memory(), (0, 0));

    rig.driver.set_capacity(crate::gpu::peak_build_bytes(2000, DIM, ElementType::F32).unwrap());
    drop(build().unwrap());
    rig.finish();
}

#[test]
fn scratch_that_does_not_fit_may_be_retried() {
    let rig = Rig::new();
    let index = rig.index();
    rig.driver.set_capacity(rig.driver.device_memory().0 + 100);
    assert_eq!(search(&index, 0, 1).unwrap_err().shortfall().unwrap().free, 100);
    rig.driver.set_capacity(1 << 30);
    search(&index, 0, 1).unwrap();
    drop(index);
    rig.finish();
}

#[test]
fn an_upload_whose_rollback_fails_too_reports_the_first_error() {
    let rig = Rig::new();
    let index = rig.index();
    rig.driver.plan(Some("cuMemcpyHtoDAsync"), 0, Mishap::Code(1));
    rig.driver.plan(Some("cuMemFree"), 0, Mishap::Code(400));
    let error = rig
        .batch(0, 1)
        .search_with(&index, &exact().filter(&crate::Filter::deny([1])), rig.driver.stream())
        .unwrap_err();
    assert_eq!(rig.driver.struck(), ["cuMemcpyHtoDAsync", "cuMemFree"]);
    assert_eq!(error.driver().unwrap().operation, "cuMemcpyHtoDAsync");
    drop(index);
    assert_eq!(rig.close().len(), 1, "only the memory that could not be freed is left");
}

#[test]
fn a_failed_search_cannot_write_into_the_next_ones_queries() {
    let rig = Rig::new();
    let index = rig.index();
    rig.driver.plan(Some("cuStreamSynchronize"), 0, Mishap::Code(1));
    search(&index, 7, 1).unwrap_err();
    // These queries cover the part of the pinned batch where the first search's answers go.
    search(&index, 100, 40).unwrap();
    drop(index);
    rig.finish();
}

#[test]
fn work_that_cannot_be_ordered_is_leaked_and_never_freed_early() {
    let rig = Rig::new();
    let index = rig.index();
    for call in ["cuLaunchKernel", "cuEventRecord", "cuStreamSynchronize"] {
        rig.driver.plan(Some(call), 0, Mishap::Code(1));
    }
    rig.batch(0, 1).search(&index, rig.driver.stream()).unwrap_err();
    assert_eq!(search(&index, 0, 1).unwrap_err().advice(), Advice::RetireDevice);
    drop(index);
    assert!(!rig.close().is_empty());
}

#[test]
fn a_forked_child_is_told_to_spawn() {
    let driver = Simulated::new();
    let rig = Rig { gpu: System::start(driver.clone()).unwrap().gpu(0).unwrap(), driver };
    let index = rig.index();
    // SAFETY: the child takes no lock that another test's thread may hold, and leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let (errors, calls) = rig.driver.calls_in(|| {
            let errors = [search(&index, 0, 1).err(), select(Device::Auto).err()];
            drop(index);
            errors
        });
        let advises =
            |error: crate::Error| error.kind() == ErrorKind::Forked && error.to_string().contains("spawn");
        let passed = calls.is_empty() && errors.into_iter().all(|error| error.is_some_and(advises));
        // SAFETY: this ends only the child.
        unsafe { libc::_exit(i32::from(!passed)) };
    }
    let mut status = -1;
    // SAFETY: the child is ours.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
    search(&index, 0, 1).unwrap();
}
