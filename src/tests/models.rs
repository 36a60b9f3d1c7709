//! Loom runs a few threads of the production code in every order, up to a bound on preemptions. It may
//! switch at each driver call, and at each use of `crate::util::sync`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use loom::thread::{Builder, JoinHandle};

use super::rig::{Batch, GRAPH, Rig, exact, kind, launch, search, walk};
use crate::cuda::{Combiner, Mishap, PER_THREAD, Pace};
use crate::graph::EdgePool;
use crate::index::Index;
use crate::types::{Advice, Error, ErrorKind, Result, Vectors};
use crate::util::{PerProcess, Published};

fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    Builder::new().stack_size(1 << 16).spawn(run).unwrap()
}

fn bounded() -> loom::model::Builder {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.max_branches = 20_000;
    model
}

fn model(scenario: impl Fn(Rig) + Copy + Send + Sync + 'static) {
    // The first thread's own stack is too small.
    bounded().check(move || spawn(move || scenario(Rig::new())).join().unwrap());
}

/// Runs `action` on two threads, each with its own handle to the index and its own batch.
fn race<T: Send + 'static>(
    rig: &Rig,
    index: Index,
    action: impl Fn(Index, Batch) -> T + Copy + Send + 'static,
) -> [T; 2] {
    let other = index.clone();
    let theirs = rig.batch(10, 1);
    let ours = rig.batch(20, 1);
    let other = spawn(move || action(other, theirs));
    [action(index, ours), other.join().unwrap()]
}

fn search_and_wait(index: &Index, batch: &Batch, stream: usize) -> Result<()> {
    batch.search(index, stream)?.wait()?;
    assert!(batch.is_answered());
    Ok(())
}

#[test]
fn two_first_searches_on_pooled_streams() {
    model(|rig| {
        race(&rig, rig.index(), |index, batch| search(&index, batch.expected[0], 1).unwrap());
        rig.finish();
    });
}

#[test]
fn two_first_searches_on_their_own_streams_race_the_drop_of_the_index() {
    model(|rig| {
        let batches = race(&rig, rig.index(), |index, batch| {
            drop(batch.search(&index, PER_THREAD).unwrap());
            batch
        });
        assert!(batches.iter().all(Batch::is_answered));
        rig.finish();
    });
}

#[test]
fn two_first_searches_on_one_stream_of_which_one_fails_its_set_up() {
    model(|rig| {
        let index = rig.index();
        let stream = rig.driver.stream();
        rig.driver.plan(Some("cuEventRecord"), 0, Mishap::Code(2));
        let outcomes = race(&rig, index, move |index, batch| search_and_wait(&index, &batch, stream));
        assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
        rig.finish();
    });
}

#[test]
fn two_searches_evict_workspaces_that_are_still_busy() {
    model(|rig| {
        let index = rig.index();
        (0..2).for_each(|first| drop(rig.batch(first, 1).search(&index, rig.driver.stream()).unwrap()));
        race(&rig, index, |index, batch| search_and_wait(&index, &batch, PER_THREAD).unwrap());
        rig.finish();
    });
}

#[test]
fn two_searches_recycle_each_others_scratch_on_a_gpu_without_pools() {
    let scenario = || {
        let rig = Rig::without_pools();
        let index = rig.index();
        drop(rig.batch(0, 1).search(&index, rig.driver.stream()).unwrap());
        // This one outgrows the scratch of the first, which goes to the recycler with its search still queued.
        let larger = rig.batch(0, 40);
        let other = index.clone();
        let other = spawn(move || search_and_wait(&other, &larger, PER_THREAD).unwrap());
        search_and_wait(&index, &rig.batch(20, 1), PER_THREAD).unwrap();
        other.join().unwrap();
        drop(index);
        rig.finish();
    };
    bounded().check(move || spawn(scenario).join().unwrap());
}

/// Making the value is the one step at which another thread can come between the look and the swap.
#[test]
fn two_threads_of_a_process_get_one_value() {
    bounded().check(|| {
        let shared = Arc::new((PerProcess::empty(), crate::util::sync::AtomicU64::new(0)));
        let get = move || **shared.0.get_or(|| shared.1.fetch_add(1, Ordering::SeqCst));
        let other = spawn(get.clone());
        assert_eq!(get(), other.join().unwrap());
    });
}

#[test]
fn a_fault_during_set_up_gives_both_threads_one_cause() {
    model(|rig| {
        let index = rig.index();
        rig.driver.fault_next_kernel(700);
        let [ours, theirs] = race(&rig, index, |index, _| search(&index, 0, 1).unwrap_err());
        assert_eq!((ours.kind(), ours.advice()), (ErrorKind::DeviceLost, Advice::RetireDevice));
        assert_eq!((ours.driver(), ours.location()), (theirs.driver(), theirs.location()));
        rig.close();
    });
}

#[test]
fn a_capture_races_a_first_search_and_the_drop_of_the_index() {
    model(|rig| {
        let index = rig.index();
        let captured = rig.batch(10, 1);
        let stream = rig.driver.stream();
        let other = index.clone();
        let eager = rig.batch(20, 1);
        let other = spawn(move || drop(eager.search(&other, PER_THREAD).unwrap()));
        let mut prepared = captured.prepare(&index).unwrap();
        rig.driver.begin_capture(stream);
        launch(&mut prepared, stream).unwrap();
        drop((prepared, index));
        let graph = rig.driver.end_capture(stream).unwrap();
        rig.driver.replay(graph, stream);
        other.join().unwrap();
        rig.driver.synchronize(stream);
        assert!(captured.is_answered());
        rig.driver.destroy_graph(graph);
        rig.finish();
    });
}

/// Each call tries once for a turn, and then goes without.
fn hasty(launchers: u64) -> Pace {
    Pace { launchers, in_flight: 2, cores: 0, awake: Duration::ZERO, patience: Duration::from_secs(1) }
}

/// Three threads are too many for the whole back end, so this runs the combiner alone.
#[test]
fn combined_calls_are_each_launched_once_and_get_their_own_answer() {
    static SHARED: AtomicBool = AtomicBool::new(false);
    bounded().check(|| {
        let combiner = Arc::new(Combiner::new(hasty(1)));
        let launched = Arc::new(AtomicUsize::new(0));
        let callers = [1u8, 2, 3].map(|value| {
            let combiner = combiner.clone();
            let launched = launched.clone();
            move || {
                let launch = |calls: &[&[u8]]| {
                    assert!(calls.len() <= 2);
                    SHARED.fetch_or(calls.len() == 2, Ordering::Relaxed);
                    launched.fetch_add(calls.len(), Ordering::Relaxed);
                    Ok(calls.concat())
                };
                let collect = |launch: &Vec<u8>, first, _| Ok(launch[first]);
                assert_eq!(
                    combiner.search(Vectors::new(&[value], 1).unwrap(), kind(2), launch, collect).unwrap(),
                    value
                );
            }
        });
        let [ours, others @ ..] = callers;
        let others = others.map(spawn);
        ours();
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!((launched.load(Ordering::Relaxed), combiner.waiting()), (3, 0));
    });
    assert!(SHARED.load(Ordering::Relaxed));
}

#[test]
fn combined_calls_share_their_leaders_answers_or_error() {
    static SHARED: AtomicUsize = AtomicUsize::new(0);
    for failures in [0, 1] {
        model(move |rig| {
            let index = rig.paced(hasty(0)).unwrap();
            walk(&index, &GRAPH, 0, 1).unwrap();
            (0..failures).for_each(|_| rig.driver.plan(Some("cuLaunchKernel"), 0, Mishap::Code(2)));
            let (outcomes, log) = rig.driver.calls_in(move || {
                let other = index.clone();
                let other = spawn(move || walk(&other, &GRAPH, 10, 1));
                [walk(&index, &GRAPH, 20, 1), other.join().unwrap()]
            });
            let shared = log.into_iter().filter(|&call| call == "cuLaunchKernel").count() + failures == 1;
            let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
            assert_eq!(failed, if shared { 2 * failures } else { failures });
            SHARED.fetch_add(shared.into(), Ordering::Relaxed);
            rig.finish();
        });
        assert!(SHARED.swap(0, Ordering::Relaxed) > 0);
    }
}

/// A snapshot in small: edges that hold its number, which writes change in a spare copy.
struct Version {
    number: u64,
    edges: Arc<crate::util::sync::AtomicU64>,
    alive: Arc<AtomicUsize>,
    /// The readers' threads, none of which may free it.
    readers: Arc<std::sync::Mutex<Vec<loom::thread::ThreadId>>>,
}

impl Drop for Version {
    fn drop(&mut self) {
        self.alive.fetch_sub(1, Ordering::Relaxed);
        assert!(!self.readers.lock().unwrap().contains(&loom::thread::current().id()));
    }
}

#[test]
fn a_reader_sees_one_whole_write_and_frees_none() {
    use crate::util::sync::{AtomicU64, Mutex, Ordering::Relaxed};
    static REUSED: AtomicBool = AtomicBool::new(false);
    bounded().check(|| {
        let alive = Arc::new(AtomicUsize::new(1));
        let readers = Arc::<std::sync::Mutex<Vec<_>>>::default();
        let first = Version {
            number: 0,
            edges: AtomicU64::new(0).into(),
            alive: alive.clone(),
            readers: readers.clone(),
        };
        let published = Arc::new(Published::new(first));
        let edge_pool = Arc::new(Mutex::new(EdgePool::default()));
        let shared = published.clone();
        let write = move |fails: bool| {
            shared.write(|old: &Version| {
                let spare = edge_pool.lock().take().inspect(|_| REUSED.store(true, Relaxed));
                let number = old.number + 1;
                let edges = spare.map_or_else(|| AtomicU64::new(0), |(edges, _)| edges);
                edges.store(if fails { 99 } else { number }, Relaxed);
                if fails {
                    return Err(Error::invalid("half way"));
                }
                edge_pool.lock().retire(&old.edges, &[0]);
                old.alive.fetch_add(1, Relaxed);
                Ok((
                    Some(Version {
                        number,
                        edges: edges.into(),
                        alive: old.alive.clone(),
                        readers: old.readers.clone(),
                    }),
                    number,
                ))
            })
        };
        let other = write.clone();
        let shared = published.clone();
        let writer = spawn(move || other(false).and(other(true).map_or(Ok(()), |_| unreachable!())).unwrap());
        let reader = spawn(move || {
            readers.lock().unwrap().push(loom::thread::current().id());
            let pin = shared.pin();
            assert_eq!([(); 2].map(|()| pin.edges.load(Relaxed)), [pin.number; 2]);
        });
        let number = write(false).unwrap();
        assert!(published.write(|now| Ok((None, now.number))).unwrap() >= number);
        [writer, reader].into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(published.write(|now| Ok((None, now.number))).unwrap(), 2);
        assert_eq!(alive.load(Relaxed), 1);
    });
    assert!(REUSED.load(Ordering::Relaxed));
}

#[test]
fn a_filtered_search_races_a_removal_and_the_drop_of_the_index() {
    model(|rig| {
        let index = rig.index();
        let batch = rig.batch(10, 1);
        index.remove(&[1]).unwrap();
        let other = index.clone();
        let theirs = batch.clone();
        let options = exact().filter(&crate::Filter::deny([3]));
        let other = spawn(move || drop(theirs.search_with(&other, &options, PER_THREAD).unwrap()));
        assert_eq!(index.remove(&[2]).unwrap(), 1);
        drop(index);
        other.join().unwrap();
        assert!(batch.is_answered());
        rig.finish();
    });
}
