//! Small searches share launches, whether their callers block or not.

use std::pin::pin;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::rig::{DIM, K, ROWS, Rig, begin, check, contents, exact, finish, graph, rows, walk};
use crate::cuda::Mishap;
use crate::index::{Filter, Index, SearchFuture, SearchOptions};
use crate::types::{Advice, ErrorKind, LoadOptions, Result, Vectors};

/// A call that waits for ever must fail its test, not hang it.
fn eventually(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(30), "a call is stranded");
        thread::sleep(Duration::from_micros(100));
    }
}

fn waiting(index: &Index) -> usize {
    index.0.desk.waiting(&index.pin())
}

/// Keeps the dispatcher in a launch of its own while `queue` runs. Gives the number of launches after that one.
fn while_held<T>(rig: &Rig, index: &Index, queue: impl FnOnce() -> T, then: impl FnOnce(T)) -> usize {
    let (stop, has_stopped) = mpsc::channel();
    let (go, may_go) = mpsc::channel::<()>();
    let hold = move || _ = (stop.send(()), may_go.recv());
    rig.driver.plan(Some("cuLaunchKernel"), 0, Mishap::Interruption(Box::new(hold)));
    let holder = begin(index, &graph(1), 0, 1);
    has_stopped.recv().unwrap();
    let queued = queue();
    let ((), log) = rig.driver.calls_in(|| {
        drop(go);
        drop(finish(holder));
        then(queued);
    });
    log.into_iter().filter(|&call| call == "cuLaunchKernel").count().saturating_sub(1)
}

/// The launches that calls of these options and sizes take when they all wait at once.
fn launches(calls: Vec<(SearchOptions, usize)>) -> usize {
    let rig = Rig::new();
    let index = rig.index();
    let numbered = || (0..).step_by(10).zip(&calls);
    let alone = |(first, (options, count)): (u64, &(SearchOptions, usize))| {
        index.search(Vectors::new(&rows(first, *count), DIM).unwrap(), options).unwrap()
    };
    let alone = Vec::from_iter(numbered().map(alone));
    let queue =
        || Vec::from_iter(numbered().map(|(first, (options, count))| begin(&index, options, first, *count)));
    let launches = while_held(&rig, &index, queue, |futures| {
        assert_eq!(Vec::from_iter(futures.into_iter().map(|future| finish(future).unwrap())), alone);
    });
    // A filter keeps its place on the GPU.
    drop(calls);
    rig.finish_with(index);
    launches
}

#[test]
fn waiting_calls_share_a_launch_and_get_the_answers_of_lone_ones() {
    assert_eq!(launches([1, 2, 3, 1, 2, 3].map(|count| (graph(K), count)).into()), 1);
}

#[test]
fn only_calls_of_one_kind_share_a_launch() {
    let [first, second] = [1, 2].map(|id| graph(K).filter(&Filter::deny([id])));
    let kinds = [graph(K), graph(K + 1), graph(K).effort(2.0), first, second].map(|options| (options, 1));
    let twice = [kinds.clone(), kinds].concat();
    assert_eq!(launches(twice), 5);

    let rig = Rig::new();
    let index = rig.index();
    let bytes = || index.search_async(Vectors::new(&[0u8; DIM], DIM).unwrap(), &graph(K));
    let queue = || [begin(&index, &graph(K), 1, 1), bytes(), begin(&index, &graph(K), 2, 1), bytes()];
    assert_eq!(
        while_held(&rig, &index, queue, |futures| drop(futures.map(|future| finish(future).unwrap()))),
        2
    );
}

/// The simulated GPU gives a block each to 16 queries. One more would take another walk, of several launches.
#[test]
fn a_group_never_outgrows_the_walk_of_a_lone_call() {
    assert_eq!([4, 5].map(|calls| launches(vec![(graph(K), 4); calls])), [1, 2]);
}

#[test]
fn a_group_never_outgrows_the_pinned_batch() {
    const WIDE: usize = 8192;
    let rig = Rig::new();
    let index = rig.place(&contents(&[1.0; ROWS * WIDE], WIDE), &LoadOptions::new()).unwrap();
    let call =
        |number: u64| index.search_async(Vectors::new(&vec![number as f32; WIDE], WIDE).unwrap(), &graph(K));
    let check = |futures: Vec<_>| {
        assert!(futures.into_iter().map(|future| finish(future).unwrap().ids(0)[0]).eq(0..9))
    };
    assert_eq!(while_held(&rig, &index, || Vec::from_iter((0..9).map(call)), check), 2);
    rig.finish_with(index);
}

#[test]
fn threads_that_are_not_alone_sleep_and_share_a_launch() {
    let rig = Rig::new();
    let index = rig.index();
    let (stop, has_stopped) = mpsc::channel();
    let (go, may_go) = mpsc::channel::<()>();
    let hold = move || _ = (stop.send(()), may_go.recv());
    thread::scope(|scope| {
        let index = &index;
        rig.driver.plan(Some("cuStreamSynchronize"), 0, Mishap::Interruption(Box::new(hold)));
        scope.spawn(|| walk(index, K, 0, 1).unwrap());
        has_stopped.recv().unwrap();
        let queue = || {
            let threads =
                Vec::from_iter((0..12).map(|number| scope.spawn(move || walk(index, K, 10 * number, 1))));
            eventually(|| waiting(index) == threads.len());
            threads
        };
        let join = |threads: Vec<thread::ScopedJoinHandle<'_, Result<()>>>| {
            eventually(|| threads.iter().all(|thread| thread.is_finished()));
            threads.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
        };
        assert_eq!(while_held(&rig, index, queue, join), 1);
        drop(go);
    });
    rig.finish_with(index);
}

#[test]
fn a_stalled_dispatcher_holds_up_no_lone_caller_and_no_large_or_exact_call() {
    let rig = Rig::new();
    let index = rig.index();
    let others = || {
        walk(&index, K, 10, 1).unwrap();
        check(&finish(begin(&index, &graph(K), 20, 5)).unwrap(), 20, 5);
        check(&finish(begin(&index, &exact(), 30, 1)).unwrap(), 30, 1);
    };
    while_held(&rig, &index, others, drop);
    rig.finish_with(index);
}

#[test]
fn a_call_that_is_dropped_in_the_queue_is_never_launched() {
    let rig = Rig::new();
    let index = rig.index();
    let queue = || {
        drop(begin(&index, &graph(2), 10, 1));
        drop(begin(&index, &graph(3), 30, 2));
        begin(&index, &graph(3), 20, 1)
    };
    assert_eq!(while_held(&rig, &index, queue, |kept| check(&finish(kept).unwrap(), 20, 1)), 1);
    rig.finish_with(index);
}

#[test]
fn a_call_joins_no_bundle_from_before_a_write_or_of_another_index() {
    let rig = Rig::new();
    let [index, other] = [rig.index(), rig.index()];
    let queue = || {
        let before = begin(&index, &graph(K), 10, 1);
        index.remove(&[1]).unwrap();
        [before, begin(&index, &graph(K), 20, 1), begin(&other, &graph(K), 30, 1)]
    };
    assert_eq!(
        while_held(&rig, &index, queue, |futures| drop(futures.map(|future| finish(future).unwrap()))),
        3
    );
    drop((index, other));
    eventually(|| rig.driver.device_memory() == (0, 0));
}

#[test]
fn a_future_outlives_its_index() {
    let rig = Rig::new();
    let index = rig.index();
    let second = rig.index();
    let queue = move || [graph(K), exact()].map(|options| begin(&second, &options, 10, 2));
    while_held(&rig, &index, queue, |futures| {
        futures.into_iter().for_each(|future| check(&finish(future).unwrap(), 10, 2))
    });
    drop(index);
    eventually(|| rig.driver.device_memory() == (0, 0));
    assert_eq!(rig.driver.violations(), [""; 0]);
}

#[test]
fn past_the_bound_a_call_is_told_to_retry() {
    let rig = Rig::new();
    let index = rig.index();
    let queue = || {
        let admitted = Vec::from_iter((1..65_536).map(|_| begin(&index, &graph(K), 0, 1)));
        let error = finish(begin(&index, &graph(K), 0, 1)).unwrap_err();
        assert_eq!((error.kind(), error.advice()), (ErrorKind::Busy, Advice::Retry));
        admitted.into_iter().next_back().unwrap()
    };
    while_held(&rig, &index, queue, |last| check(&finish(last).unwrap(), 0, 1));
    check(&finish(begin(&index, &graph(K), 5, 1)).unwrap(), 5, 1);
    rig.finish_with(index);
}

#[test]
fn a_fault_reaches_every_call_with_its_first_cause() {
    let rig = Rig::new();
    let index = rig.index();
    rig.driver.fault_next_kernel(700);
    let queue = || Vec::from_iter((0..6).map(|number| begin(&index, &graph(1 + number % 2), 0, 1)));
    while_held(&rig, &index, queue, |futures| {
        let errors = Vec::from_iter(futures.into_iter().map(|future| finish(future).unwrap_err()));
        // A call that meets the fault as it launches says so after the cause.
        let cause = |error: &crate::Error| error.to_string().split("; noticed at").next().map(str::to_owned);
        errors.iter().for_each(|error| {
            assert_eq!((error.kind(), cause(error)), (ErrorKind::DeviceLost, cause(&errors[0])))
        });
    });
    let mut later = pin!(begin(&index, &graph(K), 0, 1));
    assert!(later.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_ready());
}

#[test]
fn a_launch_that_fails_or_panics_strands_nobody() {
    let rig = Rig::new();
    let index = rig.index();
    for (call, before) in [("cuLaunchKernel", 0), ("cuStreamSynchronize", 1)] {
        for (mishap, says) in [(Mishap::Code(2), "OUT_OF_MEMORY"), (Mishap::Panic, "panicked")] {
            let queue = || {
                rig.driver.plan(Some(call), before, mishap);
                [10, 20, 30].map(|first| begin(&index, &graph(K), first, 2))
            };
            while_held(&rig, &index, queue, |futures: [SearchFuture; 3]| {
                for error in futures.map(|future| finish(future).unwrap_err()) {
                    assert!(error.advice() == Advice::Retry && error.to_string().contains(says), "{error}");
                }
            });
            check(&finish(begin(&index, &graph(K), 5, 1)).unwrap(), 5, 1);
        }
    }
    rig.finish_with(index);
}

#[test]
fn many_threads_of_several_kinds_get_their_own_answers() {
    let rig = Rig::new();
    let index = rig.index();
    let caller = |thread: u64| {
        let k = 1 + thread as usize % 3;
        for (first, count) in (100 * thread..).zip([1, 2, 3, 4].repeat(8)) {
            let future = begin(&index, &graph(k), first + 50, count);
            walk(&index, k, first, count).unwrap();
            check(&finish(future).unwrap(), first + 50, count);
        }
    };
    thread::scope(|scope| (0..24).for_each(|thread| drop(scope.spawn(move || caller(thread)))));
    rig.finish_with(index);
}
