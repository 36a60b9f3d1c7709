//! The CPU back end in a forked child, whatever its parent was doing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use warpwalk::{Device, Error, Filter, ImportOptions, Index, Metric, Plan, SearchOptions};

use crate::support::data::Data;
use crate::{Child, Latch, build, on_cpu, small_index};

pub const CASES: &[(&str, fn())] = &[
    ("every_call_works_in_a_child_and_its_child", every_call_works_in_a_child_and_its_child),
    (
        "a_child_writes_whatever_its_parents_threads_were_doing",
        a_child_writes_whatever_its_parents_threads_were_doing,
    ),
    ("a_childs_threads_take_turns_at_a_file", a_childs_threads_take_turns_at_a_file),
    ("a_child_keeps_no_lock_of_its_dead_parent", a_child_keeps_no_lock_of_its_dead_parent),
    ("a_child_leaves_its_parents_update_alone", a_child_leaves_its_parents_update_alone),
];

fn every_call_works_in_a_child_and_its_child() {
    // Large enough that the checks of values and ids use threads too.
    let rows = Data::embedded(600, 1024, 1);
    let many_ids = Vec::from_iter((0..20_000).rev());
    let index = build(&rows, Metric::SquaredL2).unwrap();
    let every_call = || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        let options = SearchOptions::new(1).plan(Plan::Exact);
        let own = build(&rows, Metric::SquaredL2).unwrap();
        own.save(&path).unwrap();
        Index::load(&path, &on_cpu()).unwrap().verify().unwrap();
        Index::update_file(&path, &on_cpu(), |index| index.remove(&[1])).unwrap();
        own.export_hnswlib(&path).unwrap();
        let imported =
            Index::import(&path, &ImportOptions::new().metric(Metric::SquaredL2).device(Device::Cpu));
        let copy = Index::from_bytes(&imported.unwrap().to_bytes().unwrap(), &on_cpu()).unwrap();
        assert_eq!(copy.get(&many_ids).unwrap().iter().flatten().count(), 600);
        copy.upsert(&many_ids[..600], rows.vectors()).unwrap();
        assert_eq!(copy.copy_to(&on_cpu()).unwrap().ids().unwrap().len(), 1200);
        let filtered = options.clone().filter(&Filter::allow(many_ids.iter().copied().skip(19_500)));
        assert_eq!(index.search(rows.vectors(), &filtered).unwrap().ids(7), [7]);
        assert_eq!(index.search_radius(rows.vectors(), 0.0, &options).unwrap().ids(7), [7]);
        assert_eq!(index.knn_graph(&options, true).unwrap().1.ids(7), [7]);
    };
    every_call();
    let in_two_generations = || {
        every_call();
        Child::start(every_call).finish().unwrap();
    };
    Child::start(in_two_generations).finish().unwrap();
}

fn a_child_writes_whatever_its_parents_threads_were_doing() {
    let index = small_index();
    let rows = Data::normal(20, 8, 2);
    let queries = Data::normal(200, 8, 3);
    let ids_from = |first| Vec::from_iter(first..first + 20);
    let done = AtomicBool::new(false);
    let repeat = |work: &dyn Fn()| {
        while !done.load(Ordering::Relaxed) {
            work();
        }
    };
    let outcome = thread::scope(|scope| {
        scope.spawn(|| repeat(&|| drop(index.search(queries.vectors(), &SearchOptions::new(5)).unwrap())));
        for _ in 0..2 {
            scope.spawn(|| repeat(&|| index.upsert(&ids_from(0), rows.vectors()).unwrap()));
        }
        let write = || {
            index.add(&ids_from(1000), rows.vectors()).unwrap();
            assert_eq!(index.ids().unwrap(), Vec::from_iter((0..300).chain(1000..1020)));
            index.verify().unwrap();
        };
        // Otherwise a fork may come while another crate sets itself up.
        index.upsert(&ids_from(0), rows.vectors()).unwrap();
        let outcome = (0..30).try_for_each(|_| Child::start(write).finish());
        done.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.unwrap();
}

fn a_childs_threads_take_turns_at_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    small_index().save(&path).unwrap();
    let remove = |id| Index::update_file(&path, &on_cpu(), |index| index.remove(&[id])).unwrap();
    let child = Child::start(|| {
        thread::scope(|scope| (0..16).for_each(|id| drop(scope.spawn(move || remove(id)))));
    });
    child.finish().unwrap();
    assert_eq!(Index::load(&path, &on_cpu()).unwrap().info().len, 284);
}

fn a_child_keeps_no_lock_of_its_dead_parent() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    small_index().save(&path).unwrap();
    let [started, written, ended] = [(); 3].map(|()| Latch::new());
    let parent = Child::start(|| {
        let _ = Index::update_file(&path, &on_cpu(), |_| -> Result<(), Error> {
            Child::start(|| {
                started.open();
                written.wait();
                ended.open();
            });
            started.wait();
            // SAFETY: it only ends this process.
            unsafe { libc::raise(libc::SIGKILL) };
            unreachable!()
        });
    });
    parent.finish().unwrap_err();
    assert_eq!(Index::update_file(&path, &on_cpu(), |index| index.remove(&[1])).unwrap(), 1);
    written.open();
    ended.wait();
}

fn a_child_leaves_its_parents_update_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    small_index().save(&path).unwrap();
    let parent = std::process::id();
    let outcome = Index::update_file(&path, &on_cpu(), |index| {
        // SAFETY: this process has no other thread at work, and the child ends below.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // The parent waits for this child, so a wait for the parent would never end.
            assert!(index.save(&path).unwrap_err().to_string().contains("inside update_file"));
            return index.remove(&[1, 2, 3]);
        }
        Child(child).finish().unwrap();
        index.remove(&[4])
    });
    if std::process::id() != parent {
        assert!(outcome.unwrap_err().to_string().contains("only its parent may save"));
        return std::mem::forget(folder);
    }
    assert_eq!(outcome.unwrap(), 1);
    assert_eq!(Index::load(&path, &on_cpu()).unwrap().info().len, 299);
}
