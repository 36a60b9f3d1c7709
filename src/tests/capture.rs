//! Prepared searches, and the caller's CUDA graphs.

use super::rig::{Rig, launch, search};
use crate::types::{Advice, ErrorKind};

#[test]
fn an_unprepared_search_is_refused_and_leaves_the_capture_valid() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(1, 2);
    let stream = rig.driver.stream();
    for _cold_then_warm in 0..2 {
        rig.driver.begin_capture(stream);
        let error = batch.search(&index, stream).unwrap_err();
        assert_eq!((error.kind(), error.advice()), (ErrorKind::Capture, Advice::FixCall));
        assert!(rig.driver.end_capture(stream).is_some());
        batch.search(&index, stream).unwrap().wait().unwrap();
    }
    drop(index);
    rig.finish();
}

#[test]
fn a_prepared_launch_allocates_nothing_and_waits_for_nothing() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(1, 2);
    let mut prepared = batch.prepare(&index).unwrap();
    drop(index);
    for stream in [rig.driver.stream(), rig.driver.stream()] {
        let (_, calls) =
            rig.driver.calls_in(|| rig.driver.without_waiting(|| launch(&mut prepared, stream).unwrap()));
        assert!(!calls.iter().any(|call| call.contains("Alloc") || call.contains("Create")), "{calls:?}");
    }
    drop(prepared);
    assert!(batch.is_answered());
    rig.finish();
}

#[test]
fn a_graph_replays_beside_eager_searches_and_after_every_handle_is_dropped() {
    // The debug switch must not wait under capture either.
    for rig in [Rig::new(), Rig::with_sync_launches()] {
        let index = rig.index();
        let captured = rig.batch(10, 2);
        let eager = rig.batch(20, 2);
        let stream = rig.driver.stream();
        let other = rig.driver.stream();
        // The set-up is still queued on another stream when the search is prepared.
        drop(eager.search(&index, other).unwrap());
        let mut prepared = captured.prepare(&index).unwrap();
        rig.driver.begin_capture(stream);
        launch(&mut prepared, stream).unwrap();
        let graph = rig.driver.end_capture(stream).unwrap();
        rig.driver.replay(graph, stream);
        drop(eager.search(&index, other).unwrap());

        drop((prepared, index));
        rig.driver.replay(graph, stream);
        rig.driver.synchronize(stream);
        assert!(captured.is_answered());

        rig.driver.destroy_graph(graph);
        drop(rig.index());
        assert_eq!(rig.driver.device_memory(), (0, 0));
        rig.finish();
    }
}

#[test]
fn another_threads_capture_survives_all_that_we_do() {
    let rig = Rig::new();
    let capturing = rig.driver.stream();
    let stream = rig.driver.stream();
    rig.driver.begin_capture(capturing);
    let everything = || {
        let index = rig.index();
        let batch = rig.batch(1, 2);
        search(&index, 0, 1).unwrap();
        let pending = batch.search(&index, stream).unwrap();
        assert!(!pending.poll().unwrap());
        pending.wait().unwrap();
        launch(&mut batch.prepare(&index).unwrap(), stream).unwrap();
    };
    std::thread::scope(|scope| scope.spawn(everything).join()).unwrap();
    assert!(rig.driver.end_capture(capturing).is_some());
    rig.finish();
}
