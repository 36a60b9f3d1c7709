//! Small searches from many threads share launches.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::rig::{DIM, GRAPH, K, ROWS, Rig, check, contents, kind, rows, walk};
use crate::cuda::{Mishap, Pace, Searcher};
use crate::search::{Effort, Request, Selection};
use crate::types::{Advice, ErrorKind, LoadOptions, Neighbors, Plan, Result, Vectors};

/// Calls wait for a turn for as long as it takes.
pub(crate) const PATIENT: Pace =
    Pace { launchers: 1, in_flight: 8, cores: 0, awake: Duration::ZERO, patience: Duration::MAX };

/// A call that waits for ever must fail its test, not hang it.
fn eventually(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(30), "a call is stranded");
        thread::sleep(Duration::from_micros(100));
    }
}

fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> impl FnOnce() -> thread::Result<T> {
    let thread = thread::spawn(run);
    move || {
        eventually(|| thread.is_finished());
        thread.join()
    }
}

/// Holds the only turn until each of `calls` waits on a thread of its own.
fn queued<T: Send + 'static>(
    index: &Arc<Searcher>,
    calls: u64,
    call: impl Fn(&Searcher, u64) -> T + Clone + Send + 'static,
) -> Vec<thread::Result<T>> {
    let values = rows(0, 1);
    let mut threads = Vec::new();
    let held = index.combiner.search(
        Vectors::new(&values, DIM).unwrap(),
        kind(1),
        |_| {
            for number in 0..calls {
                let shared = index.clone();
                let call = call.clone();
                threads.push(spawn(move || call(&shared, number)));
                eventually(|| index.combiner.waiting() == number + 1);
            }
            Err(crate::Error::invalid("this call only held the turn"))
        },
        |_, _, _| Ok(()),
    );
    held.unwrap_err();
    threads.into_iter().map(|join| join()).collect()
}

/// Calls in one group. Ends as the least lucky does.
pub(crate) fn together(index: &Arc<Searcher>, calls: u64) -> Result<()> {
    index.gpu.context.usable()?;
    let mut errors = Vec::new();
    let mut panic = None;
    for outcome in queued(index, calls, |index, number| walk(index, &GRAPH, 10 * number, 2)) {
        match outcome {
            Ok(outcome) => errors.extend(outcome.err()),
            Err(payload) => assert!(panic.replace(payload).is_none(), "a second thread panicked"),
        }
    }
    if let Some(payload) = panic {
        let says_why =
            |error: &crate::Error| error.advice() == Advice::Retry && error.to_string().contains("panicked");
        assert!(errors.iter().all(says_why), "{errors:?}");
        resume_unwind(payload);
    }
    assert!(errors.iter().all(|error| error.driver() == errors[0].driver()), "{errors:?}");
    errors.pop().map_or(Ok(()), Err)
}

/// The launches that the calls take when they all wait at once. Each must get what it gets alone.
fn launches(calls: u64, call: impl Fn(&Searcher, u64) -> Neighbors + Copy + Send + 'static) -> usize {
    let rig = Rig::new();
    let index = rig.paced(PATIENT).unwrap();
    let alone: Vec<_> = (0..calls).map(|number| call(&index, number)).collect();
    let (together, log) = rig.driver.calls_in(|| queued(&index, calls, call));
    assert_eq!(together.into_iter().map(Result::unwrap).collect::<Vec<_>>(), alone);
    assert_eq!(index.combiner.waiting(), 0);
    drop(index);
    rig.finish();
    log.into_iter().filter(|&call| call == "cuLaunchKernel").count()
}

fn find(index: &Searcher, request: &Request, first: u64, count: u64) -> Neighbors {
    index.search(Vectors::new(&rows(first, count as usize), DIM).unwrap(), request, None).unwrap()
}

#[test]
fn waiting_calls_share_a_launch_and_get_the_answers_of_lone_ones() {
    assert_eq!(launches(6, |index, number| find(index, &GRAPH, 10 * number, 1 + number % 3)), 1);
}

#[test]
fn only_calls_of_one_kind_share_a_launch() {
    let kinds = [GRAPH, Request { k: K + 1, ..GRAPH }, Request { effort: Effort::Fixed(2.0), ..GRAPH }];
    assert_eq!(launches(6, move |index, number| find(index, &kinds[number as usize % 3], number, 1)), 3);
    let of_two_types = |index: &Searcher, number| match number % 2 {
        0 => find(index, &GRAPH, number, 1),
        _ => index.search(Vectors::new(&[0u8; DIM], DIM).unwrap(), &GRAPH, None).unwrap(),
    };
    assert_eq!(launches(4, of_two_types), 2);
}

#[test]
fn only_calls_with_one_selection_share_a_launch() {
    let rig = Rig::new();
    let index = rig.paced(PATIENT).unwrap();
    let selections = [1, 2].map(|slot| Arc::new(Selection::without(None, &[slot])));
    let call = move |index: &Searcher, number: u64| {
        let selection = selections.get(number as usize % 3);
        check(
            &index.search(Vectors::new(&rows(number, 1), DIM).unwrap(), &GRAPH, selection).unwrap(),
            number,
            1,
        );
    };
    let (outcomes, log) = rig.driver.calls_in(|| queued(&index, 6, call));
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!(log.into_iter().filter(|&call| call == "cuLaunchKernel").count(), 3);
}

/// The simulated GPU gives a block each to 16 queries. One more would take another walk, of several launches.
#[test]
fn a_group_never_outgrows_the_walk_of_a_lone_call() {
    assert_eq!(launches(4, |index, number| find(index, &GRAPH, 10 * number, 4)), 1);
    assert_eq!(launches(5, |index, number| find(index, &GRAPH, 10 * number, 4)), 2);
}

#[test]
fn a_group_never_outgrows_the_pinned_batch() {
    const WIDE: usize = 8192;
    let rig = Rig::new();
    let index = rig.searcher(contents(&[1.0; ROWS * WIDE], WIDE), &LoadOptions::new(), PATIENT).unwrap();
    let call = |index: &Searcher, number| {
        index.search(Vectors::new(&vec![number as f32; WIDE], WIDE).unwrap(), &GRAPH, None).unwrap().ids(0)[0]
    };
    assert!(queued(&index, 9, call).into_iter().map(Result::unwrap).eq(0..9));
    drop(index);
    rig.finish();
}

#[test]
fn large_calls_and_exact_ones_need_no_turn() {
    let rig = Rig::new();
    let index = rig.paced(Pace { launchers: 0, ..PATIENT }).unwrap();
    let exact = Request { plan: Some(Plan::Exact), ..GRAPH };
    spawn(move || walk(&index, &GRAPH, 0, 5).and(walk(&index, &exact, 0, 1)))().unwrap().unwrap();
}

/// Runs a second search to its end while the first is inside `call`.
fn overtake(pace: Pace, call: &'static str) {
    let rig = Rig::new();
    let index = rig.paced(pace).unwrap();
    let other = index.clone();
    let second = move || spawn(move || walk(&other, &GRAPH, 20, 1))().unwrap().unwrap();
    rig.driver.plan(Some(call), 0, Mishap::Interruption(Box::new(second)));
    walk(&index, &GRAPH, 10, 1).unwrap();
    assert_eq!(rig.driver.struck(), [call]);
    drop(index);
    rig.finish();
}

#[test]
fn a_leader_gives_up_its_turn_before_it_waits() {
    overtake(PATIENT, "cuStreamSynchronize");
}

#[test]
fn a_stalled_leader_holds_up_no_other_group() {
    overtake(Pace::default(), "cuLaunchKernel");
}

#[test]
fn a_call_waits_while_too_many_launches_are_unfinished() {
    let rig = Rig::new();
    let index = rig.paced(Pace { in_flight: 1, ..PATIENT }).unwrap();
    let other = index.clone();
    let (send, receive) = std::sync::mpsc::channel();
    let second = move || {
        let shared = other.clone();
        send.send(spawn(move || walk(&shared, &GRAPH, 20, 1))).unwrap();
        eventually(|| other.combiner.waiting() == 1);
    };
    rig.driver.plan(Some("cuStreamSynchronize"), 0, Mishap::Interruption(Box::new(second)));
    walk(&index, &GRAPH, 10, 1).unwrap();
    receive.recv().unwrap()().unwrap().unwrap();
}

#[test]
fn a_fault_reaches_every_group_with_its_first_cause() {
    let rig = Rig::new();
    let index = rig.paced(Pace { in_flight: 1, ..PATIENT }).unwrap();
    rig.driver.fault_next_kernel(700);
    let call = |index: &Searcher, number| walk(index, &Request { k: 1 + number as usize % 2, ..GRAPH }, 0, 1);
    let errors: Vec<_> = queued(&index, 6, call).into_iter().map(|end| end.unwrap().unwrap_err()).collect();
    assert!(errors[0].to_string().contains("host search (batch of 3,"), "{}", errors[0]);
    // The groups run side by side, and one that meets the fault as it launches says so after the cause.
    let cause = |error: &crate::Error| error.to_string().split("; noticed at").next().map(str::to_owned);
    for error in &errors {
        assert_eq!((error.kind(), cause(error)), (ErrorKind::DeviceLost, cause(&errors[0])));
    }
}

#[test]
fn a_call_that_cannot_use_the_gpu_never_joins() {
    let rig = Rig::new();
    let index = rig.paced(Pace { launchers: 0, ..PATIENT }).unwrap();
    rig.driver.fault_next_kernel(700);
    walk(&index, &GRAPH, 0, 5).unwrap_err();
    spawn(move || walk(&index, &GRAPH, 0, 1))().unwrap().unwrap_err();
}

#[test]
fn a_member_that_fails_or_panics_strands_nobody() {
    let rig = Rig::new();
    let index = rig.paced(Pace { in_flight: 1, ..PATIENT }).unwrap();
    let wait = "cuStreamSynchronize";
    let strikes = [("cuLaunchKernel", 0), (wait, 0), (wait, 1), (wait, 2)];
    for ((call, before), mishap) in
        strikes.into_iter().flat_map(|at| [(at, Mishap::Code(2)), (at, Mishap::Panic)])
    {
        rig.driver.plan(Some(call), before, mishap);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| together(&index, 3)));
        match outcome {
            Ok(outcome) => assert_eq!(outcome.unwrap_err().kind(), ErrorKind::OutOfMemory),
            Err(payload) => assert_eq!(payload.downcast_ref(), Some(&call)),
        }
        together(&index, 3).unwrap();
    }
    drop(index);
    rig.finish();
}

#[test]
fn many_threads_of_several_kinds_get_their_own_answers() {
    let rig = Rig::new();
    let index = rig.paced(Pace::default()).unwrap();
    let searcher = |thread: u64| {
        let index = index.clone();
        let request = Request { k: 1 + thread as usize % 3, ..GRAPH };
        spawn(move || {
            (0..30).try_for_each(|call| walk(&index, &request, 100 * thread + call, 1 + call as usize % 4))
        })
    };
    (0..24).map(searcher).collect::<Vec<_>>().into_iter().for_each(|join| join().unwrap().unwrap());
    drop(index);
    rig.finish();
}
