//! Loom runs a few threads of the production code in every order, up to a bound on preemptions. It may
//! switch at each driver call, and at each use of `crate::util::sync`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use loom::sync::mpsc::{Sender, channel};
use loom::thread::{Builder, JoinHandle};

use super::rig::{Batch, K, Rig, begin, check, exact, finish, graph, launch, search, walk};
use crate::cuda::{Mishap, PER_THREAD};
use crate::graph::Vacancies;
use crate::index::Index;
use crate::types::{Advice, Error, ErrorKind, Result};
use crate::util::sync::AtomicU64;
use crate::util::{Crew, Life, Lives, PerProcess, Published};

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
fn two_first_searches_on_one_stream_of_which_one_fails() {
    model(|rig| {
        let index = rig.index();
        let stream = rig.driver.stream();
        rig.driver.plan(Some("cuLaunchKernel"), 0, Mishap::Code(2));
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
        let shared = Arc::new((PerProcess::empty(), AtomicU64::new(0)));
        let get = move || **shared.0.get_or(|| shared.1.fetch_add(1, Ordering::SeqCst));
        let other = spawn(get.clone());
        assert_eq!(get(), other.join().unwrap());
    });
}

#[test]
fn a_fault_gives_both_threads_one_cause() {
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

/// Its threads either sleep between jobs, or leave at once.
#[test]
fn a_job_is_taken_whenever_its_thread_sleeps_or_leaves() {
    for (threads, patience) in [(1, Duration::ZERO), (1, Duration::MAX), (2, Duration::MAX)] {
        bounded().check(move || {
            let crew = Crew::new(threads, patience, |crew: &Crew<Sender<()>>| {
                while let Some(job) = crew.wait() {
                    job.send(()).unwrap();
                }
            });
            let ask = |crew: &Arc<Crew<Sender<()>>>| {
                let (sender, receiver) = channel();
                assert!(crew.submit(sender).is_ok());
                receiver
            };
            ask(&crew).recv().unwrap();
            [ask(&crew), ask(&crew)].into_iter().for_each(|receiver| receiver.recv().unwrap());
            crew.dismiss();
        });
    }
}

/// Ends once the dispatcher, which may still hold a dropped call, has let go of everything.
fn when_idle(rig: Rig) {
    while Arc::strong_count(&rig.gpu) > 1 {
        loom::thread::yield_now();
    }
    rig.finish();
}

#[test]
fn a_future_is_dropped_at_any_moment_beside_one_that_is_awaited() {
    static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
    model(|rig| {
        let index = rig.index();
        let ((), calls) = rig.driver.calls_in(|| {
            let dropped = begin(&index, &graph(K + 1), 10, 1);
            let kept = begin(&index, &graph(K), 20, 1);
            drop(dropped);
            check(&finish(kept).unwrap(), 20, 1);
        });
        LAUNCHES
            .fetch_or(calls.into_iter().filter(|&call| call == "cuLaunchKernel").count(), Ordering::Relaxed);
        drop(index);
        when_idle(rig);
    });
    assert_eq!(LAUNCHES.load(Ordering::Relaxed), 1 | 2, "it was launched in some runs, and not in others");
}

#[test]
fn a_future_is_dropped_at_any_moment_in_the_bundle_of_one_that_is_awaited() {
    model(|rig| {
        let index = rig.index();
        let [dropped, kept] = [10, 20].map(|first| begin(&index, &graph(K), first, 1));
        drop(dropped);
        check(&finish(kept).unwrap(), 20, 1);
        drop(index);
        when_idle(rig);
    });
}

#[test]
fn a_call_joins_a_bundle_or_starts_one_as_the_dispatcher_takes_the_lane() {
    static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
    model(|rig| {
        let index = rig.index();
        let ((), calls) = rig.driver.calls_in(|| {
            let futures = [10, 20].map(|first| (begin(&index, &graph(K), first, 1), first));
            futures.into_iter().for_each(|(future, first)| check(&finish(future).unwrap(), first, 1));
        });
        LAUNCHES
            .fetch_or(calls.into_iter().filter(|&call| call == "cuLaunchKernel").count(), Ordering::Relaxed);
        drop(index);
        when_idle(rig);
    });
    assert_eq!(
        LAUNCHES.load(Ordering::Relaxed),
        1 | 2,
        "they shared a launch in some runs, and not in others"
    );
}

#[test]
fn of_two_blocking_callers_one_sleeps_and_both_are_answered() {
    model(|rig| {
        let index = rig.index();
        // The staff is published through `arc_swap`, whose ordering loom cannot see. So it is made beforehand.
        walk(&index, K, 10, 1).unwrap();
        race(&rig, index, |index, batch| walk(&index, K, batch.expected[0], 1).unwrap());
        when_idle(rig);
    });
}

/// A snapshot in small: one row, in a slot of memory that it shares.
struct Version {
    number: u64,
    slot: usize,
    memory: Arc<[AtomicU64; 4]>,
    lives: Lives,
    vacancies: Vacancies,
    _life: Life,
}

/// As a revision does: the row moves to a free slot, and its old one is vacant from then on.
fn next_version(old: &Version, fails: bool, moved: &AtomicBool) -> Result<Version> {
    let number = old.number + 1;
    let (mut lives, mut vacancies, mut memory) =
        (old.lives.clone(), old.vacancies.clone(), old.memory.clone());
    let (slots, unread_from) = vacancies.take(1, number as usize, number);
    if lives.oldest() < unread_from {
        moved.store(true, Ordering::Relaxed);
        (lives, memory) = (Lives::default(), Arc::default());
    }
    let slot = slots[0] as usize;
    memory[slot].store(if fails { 99 } else { number }, Ordering::Relaxed);
    if fails {
        return Err(Error::invalid("half way"));
    }
    vacancies.add(vec![old.slot as u32], number, 0);
    Ok(Version { number, slot, memory, _life: lives.begin(number), lives, vacancies })
}

#[test]
fn a_slot_is_used_again_only_when_no_reader_can_see_it() {
    static MOVED: AtomicBool = AtomicBool::new(false);
    static STAYED: AtomicBool = AtomicBool::new(false);
    bounded().check(|| {
        let mut lives = Lives::default();
        let memory = Arc::<[AtomicU64; 4]>::default();
        let first = Version {
            number: 0,
            slot: 0,
            memory: memory.clone(),
            _life: lives.begin(0),
            lives,
            vacancies: Vacancies::default(),
        };
        let published = Arc::new(Published::new(first));
        let shared = published.clone();
        let reader = spawn(move || {
            let pin = shared.pin();
            assert_eq!([(); 2].map(|()| pin.memory[pin.slot].load(Ordering::Relaxed)), [pin.number; 2]);
        });
        for fails in [false, false, true, false] {
            let write = |old: &Version| Ok((Some(next_version(old, fails, &MOVED)?), ()));
            assert_eq!(published.write(write).is_err(), fails);
        }
        reader.join().unwrap();
        let last = published.pin();
        assert_eq!((last.number, last.slot), (3, 0));
        STAYED.fetch_or(Arc::ptr_eq(&last.memory, &memory), Ordering::Relaxed);
    });
    assert!(MOVED.load(Ordering::Relaxed) && STAYED.load(Ordering::Relaxed));
}

#[test]
fn a_pin_is_not_current_once_a_newer_value_has_been_seen() {
    bounded().check(|| {
        let published = Arc::new(Published::new(0));
        let old = published.pin().to_owned();
        assert!(published.is_current(&old));
        let theirs = published.clone();
        let writer = spawn(move || theirs.write(|_| Ok((Some(1), ()))).unwrap());
        assert!(*published.pin() == 0 || !published.is_current(&old));
        writer.join().unwrap();
        assert!(!published.is_current(&old) && published.is_current(&published.pin().to_owned()));
    });
}

#[test]
fn two_threads_bring_a_filter_up_to_date() {
    model(|rig| {
        let index = rig.index();
        let filter = crate::Filter::deny([3]);
        filter.select(&index.pin()).unwrap();
        index.remove(&[1]).unwrap();
        let (other, theirs) = (index.clone(), filter.clone());
        let other = spawn(move || theirs.select(&other.pin()).unwrap());
        let both = [filter.select(&index.pin()).unwrap(), other.join().unwrap()];
        let kept = filter.selected(&index.pin()).unwrap();
        assert!(both.iter().any(|selection| Arc::ptr_eq(selection, &kept)));
        drop((both, kept, filter, index));
        rig.finish();
    });
}

/// Holds the readers' threads, none of which may free it.
struct Value(u64, Arc<std::sync::Mutex<Vec<loom::thread::ThreadId>>>);

impl Drop for Value {
    fn drop(&mut self) {
        assert!(!self.1.lock().unwrap().contains(&loom::thread::current().id()));
    }
}

#[test]
fn writers_lose_no_write_and_a_reader_frees_none() {
    bounded().check(|| {
        let readers = Arc::<std::sync::Mutex<Vec<_>>>::default();
        let published = Arc::new(Published::new(Value(0, readers.clone())));
        let [theirs, shared] = [(); 2].map(|()| published.clone());
        let write = |published: &Published<Value>| {
            published.write(|old| Ok((Some(Value(old.0 + 1, old.1.clone())), ()))).unwrap()
        };
        let writer = spawn(move || write(&theirs));
        let reader = spawn(move || {
            readers.lock().unwrap().push(loom::thread::current().id());
            assert!(shared.pin().0 <= 2);
        });
        write(&published);
        [writer, reader].into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(published.write(|now| Ok((None, now.0))).unwrap(), 2);
    });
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
