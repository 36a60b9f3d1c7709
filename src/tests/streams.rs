//! Searches on the caller's streams, and each stream's scratch.

use super::rig::{Batch, Rig, exact, search};
use crate::cuda::{Mishap, PER_THREAD, PendingSearch, PreparedSearch};
use crate::index::Index;

#[test]
fn first_searches_wait_for_nothing_and_not_for_each_other() {
    let rig = Rig::new();
    let index = rig.index();
    let batches = [10, 20].map(|first| rig.batch(first, 3));
    let search = |batch: &Batch| batch.search(&index, rig.driver.stream()).unwrap();
    let pending = rig.driver.without_waiting(|| batches.each_ref().map(search));
    pending[1].wait().unwrap();
    assert_eq!(batches.each_ref().map(Batch::is_answered), [false, true]);
    drop(pending);
    rig.finish_with(index);
}

/// The other search runs to its end while the first is inside a driver call, so it also shows that no lock
/// is held there.
#[test]
fn a_first_search_may_be_overtaken_at_any_call() {
    for same_stream in [false, true] {
        for calls_before in 0.. {
            let rig = Rig::new();
            let index = rig.index();
            let ours = rig.batch(10, 3);
            let theirs = rig.batch(20, 3);
            let (_, device) = rig.driver.device_memory();
            let stream = rig.driver.stream();
            let other =
                (index.clone(), theirs.clone(), if same_stream { stream } else { rig.driver.stream() });
            let overtake = move || drop(other.1.search(&other.0, other.2).unwrap());
            rig.driver.plan(None, calls_before, Mishap::Interruption(Box::new(overtake)));
            let pending = ours.search(&index, stream).unwrap();
            if rig.driver.struck().is_empty() {
                assert!(calls_before > 10);
                break;
            }
            assert!(rig.driver.device_memory().1 <= device + 2, "more than two scratches");
            drop((pending, index));
            assert!(ours.is_answered() && theirs.is_answered());
            rig.finish();
        }
    }
}

#[test]
fn a_warm_host_search_is_its_launches_and_one_wait() {
    let rig = Rig::new();
    let index = rig.index();
    search(&index, 1, 1).unwrap();
    let (_, mut calls) = rig.driver.calls_in(|| search(&index, 2, 1).unwrap());
    calls.retain(|call| !call.starts_with("cuCtx") && !call.starts_with("cuThread"));
    calls.dedup();
    assert_eq!(calls, ["cuLaunchKernel", "cuStreamSynchronize"]);
    drop(index);
    rig.finish();
}

#[test]
fn a_warm_stream_search_creates_nothing_and_waits_for_nothing() {
    let rig = Rig::new();
    let index = rig.index();
    let searches = [10, 20].map(|first| (rig.batch(first, 3), rig.driver.stream()));
    let round = || searches.each_ref().map(|(batch, stream)| batch.search(&index, *stream).unwrap());
    round().iter().for_each(|pending| pending.wait().unwrap());
    let (_, calls) = rig.driver.calls_in(|| drop(rig.driver.without_waiting(round)));
    let is_cold =
        |call: &&str| ["Alloc", "Create", "WaitEvent", "Memcpy"].iter().any(|word| call.contains(word));
    assert_eq!(calls.into_iter().find(is_cold), None);
    drop(index);
    rig.finish();
}

#[test]
fn state_stays_bounded_while_streams_come_and_go_under_one_handle() {
    let rig = Rig::new();
    let index = rig.index();
    let mut held = Vec::new();
    let batches: Vec<Batch> = (0..40).map(|first| rig.batch(first, 2)).collect();
    let first_handle = rig.driver.stream();
    rig.driver.destroy_stream(first_handle);
    for batch in &batches {
        let stream = rig.driver.stream();
        assert_eq!(stream, first_handle);
        drop(rig.driver.without_waiting(|| batch.search(&index, stream)).unwrap());
        rig.driver.destroy_stream(stream);
        held.push(rig.driver.device_memory());
    }
    assert_eq!(held[5], held[39]);
    drop(index);
    assert!(batches.iter().all(Batch::is_answered));
    rig.finish();
}

#[test]
fn handles_that_are_dropped_early_do_not_pile_up() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(10, 1);
    let stream = rig.driver.stream();
    let burst = || {
        (0..1100).for_each(|_| drop(batch.search(&index, stream).unwrap()));
        rig.driver.run_queued();
        rig.driver.leaks().len()
    };
    assert_eq!(burst(), burst());
    drop(index);
    rig.finish();
}

#[test]
fn the_per_thread_handle_is_another_stream_on_each_thread() {
    let rig = Rig::new();
    let index = rig.index();
    for first in 0..4 {
        let index = index.clone();
        let batch = rig.batch(first, 2);
        std::thread::spawn(move || drop(batch.search(&index, PER_THREAD).unwrap())).join().unwrap();
    }
    drop(index);
    rig.finish();
}

#[test]
fn scratch_grows_in_stream_order() {
    let rig = Rig::new();
    let index = rig.index();
    let streams = [(); 3].map(|()| rig.driver.stream());
    let batches = [1, 30, 300, 2, 3000, 20_000, 5].map(|count| rig.batch(7, count));
    for (batch, stream) in batches.iter().zip(streams.iter().cycle()) {
        drop(rig.driver.without_waiting(|| batch.search(&index, *stream)).unwrap());
    }
    drop(index);
    assert!(batches.iter().all(Batch::is_answered));
    rig.finish();
}

/// Each search is interrupted, at its first launch, by the next: more at once than there are workspaces.
#[test]
fn more_searches_than_workspaces_never_wait_for_one() {
    let rig = Rig::new();
    let index = rig.index();
    let batches = [10, 20, 30, 40, 50].map(|first| rig.batch(first, 2));
    let (_, device) = rig.driver.device_memory();
    for batch in &batches[1..] {
        let index = index.clone();
        let batch = batch.clone();
        let stream = rig.driver.stream();
        let next = move || drop(batch.search(&index, stream).unwrap());
        rig.driver.plan(Some("cuLaunchKernel"), 0, Mishap::Interruption(Box::new(next)));
    }
    drop(rig.driver.without_waiting(|| batches[0].search(&index, rig.driver.stream())).unwrap());
    assert_eq!(rig.driver.device_memory().1, device + 2, "two scratches are kept");
    drop(index);
    assert!(batches.iter().all(Batch::is_answered));
    rig.finish();
}

#[test]
fn dropping_an_index_waits_for_every_stream_and_returns_all_memory() {
    let rig = Rig::new();
    let index = rig.index();
    let batches = [10, 20].map(|first| rig.batch(first, 2));
    let pending = batches.each_ref().map(|batch| batch.search(&index, rig.driver.stream()).unwrap());
    drop(index);
    assert_eq!(rig.driver.device_memory(), (0, 0));
    assert!(batches.iter().all(Batch::is_answered));
    pending.iter().for_each(|search| search.wait().unwrap());
    drop(pending);
    rig.finish();
}

#[test]
fn many_threads_search_a_fresh_index() {
    let rig = Rig::new();
    for _ in 0..10 {
        let index = rig.index();
        let start = std::sync::Barrier::new(8);
        let searcher = |thread: u64| {
            let stream = rig.driver.stream();
            start.wait();
            for count in [1, 40, 3] {
                search(&index, 100 * thread, count).unwrap();
                let batch = rig.batch(100 * thread, count);
                batch.search(&index, stream).unwrap().wait().unwrap();
                assert!(batch.is_answered());
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || searcher(thread)))));
    }
    rig.finish();
}

#[test]
fn handles_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(
        Index,
        crate::SearchFuture,
        PendingSearch,
        PreparedSearch,
        crate::gpu::Stream,
        crate::gpu::Buffer<f32>,
        crate::Error,
    )>();
}

#[test]
fn without_pools_searches_free_nothing_and_use_their_blocks_again() {
    let rig = Rig::without_pools();
    let index = rig.index();
    let stream = rig.driver.stream();
    let batch = rig.batch(5, 2);
    let search = || batch.search_with(&index, &exact().filter(&crate::Filter::allow(0..10)), stream).unwrap();
    // Several are queued at once, each with a filter that must outlast it.
    let round = || [search(), search(), search()].iter().for_each(|pending| pending.wait().unwrap());
    round();
    round();
    let ((), calls) = rig.driver.calls_in(|| (0..5).for_each(|_| round()));
    assert!(batch.is_answered());
    assert!(!calls.iter().any(|call| ["cuMemAlloc", "cuMemFree"].contains(call)), "{calls:?}");
    drop(index);
    rig.finish();
}
