//! Writes and filters: what they publish, what they keep for queued searches, and what they give back.

use super::rig::{Batch, DIM, Rig, SETTINGS, check, contents, exact, launch, rows};
use crate::index::{Filter, Index, Target};
use crate::types::{LoadOptions, Result, Vectors};

/// Adds rows with ids from `first` on.
pub(crate) fn add(index: &Index, first: u64, count: usize) -> Result<()> {
    index.add(&(first..).take(count).collect::<Vec<u64>>(), Vectors::new(&rows(first, count), DIM)?)
}

#[test]
fn small_adds_take_turns_with_two_copies_of_the_edges() {
    let rig = Rig::new();
    let index = rig.index();
    (0..3).for_each(|row| add(&index, 1000 + row, 1).unwrap());
    let edges = |row| {
        add(&index, row, 1).map(|()| index.pin().store.searcher().unwrap().device.edges.address()).unwrap()
    };
    let held = rig.driver.device_memory();
    let used = [2000, 2001, 2002, 2003].map(edges);
    assert!(used[0] != used[1] && used[..2] == used[2..], "{used:x?}");
    assert_eq!(rig.driver.device_memory().1, held.1);
    drop(index);
    rig.finish();
}

#[test]
fn no_write_changes_edges_that_a_prepared_search_pins() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(10, 2);
    let edges = |row| {
        add(&index, row, 1).map(|()| index.pin().store.searcher().unwrap().device.edges.address()).unwrap()
    };
    let pinned = edges(1000);
    let mut prepared = batch.prepare(&index).unwrap();
    assert!((1001..1006).map(edges).all(|used| used != pinned));
    drop(index);
    launch(&mut prepared, rig.driver.stream()).unwrap();
    drop(prepared);
    assert!(batch.is_answered());
    rig.finish();
}

#[test]
fn a_rebuild_frees_the_old_rows_when_their_last_search_lets_go() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(10, 2);
    index.remove(&[1]).unwrap();
    let prepared = batch.prepare(&index).unwrap();
    let rows = index.pin().store.searcher().unwrap().device.edges.address();
    index.compact().unwrap();
    assert!(rig.driver.is_allocated(rows));
    drop(prepared);
    assert!(!rig.driver.is_allocated(rows));
    drop(index);
    rig.finish();
}

#[test]
fn a_queued_search_keeps_its_filter_and_its_removals() {
    let rig = Rig::new();
    let index = rig.index();
    let stream = rig.driver.stream();
    let batches = [10, 20].map(|first| rig.batch(first, 2));
    drop(batches[0].search_with(&index, &exact().filter(&Filter::allow(0..30)), stream).unwrap());
    index.remove(&[1]).unwrap();
    drop(batches[1].search(&index, stream).unwrap());
    index.remove(&[2]).unwrap();
    assert!(!batches.iter().any(Batch::is_answered), "a removal waited for a search");
    drop(index);
    assert!(batches.iter().all(Batch::is_answered));
    rig.finish();
}

#[test]
fn filters_that_come_and_go_do_not_pile_up() {
    let rig = Rig::new();
    let index = rig.index();
    let stream = rig.driver.stream();
    let batch = rig.batch(10, 2);
    let search = |last| {
        batch.search_with(&index, &exact().filter(&Filter::allow(0..last)), stream).unwrap().wait().unwrap();
        rig.driver.device_memory().1
    };
    assert_eq!(search(10), (11..40).map(search).max().unwrap());
    drop(index);
    rig.finish();
}

#[test]
fn a_warm_filter_creates_nothing() {
    let rig = Rig::new();
    let index = rig.index();
    let stream = rig.driver.stream();
    let batch = rig.batch(10, 2);
    let options = exact().filter(&Filter::deny([3]));
    let search = || batch.search_with(&index, &options, stream).unwrap().wait().unwrap();
    search();
    let ((), calls) = rig.driver.calls_in(search);
    assert!(!calls.iter().any(|call| call.contains("Alloc") || call.contains("Create")), "{calls:?}");
}

#[test]
fn a_search_with_every_row_removed_scans_none() {
    let rig = Rig::new();
    let len = 2000;
    let batch = rig.batch(10, 50);
    let index = Index::place(
        Target::Cuda(rig.gpu.clone()),
        &contents(&rows(0, len), DIM),
        SETTINGS,
        &Default::default(),
        &LoadOptions::new(),
    )
    .unwrap();
    // There is no room for the rebuild that would drop them.
    rig.driver.set_capacity(8 << 20);
    index.remove(&Vec::from_iter(0..len as u64)).unwrap();
    assert_eq!(index.info().removed, len);
    let ((), calls) =
        rig.driver.calls_in(|| batch.search(&index, rig.driver.stream()).unwrap().wait().unwrap());
    assert_eq!(calls.into_iter().filter(|&call| call == "cuLaunchKernel").count(), 1);
}

#[test]
fn small_tenants_share_one_launch() {
    let rig = Rig::new();
    let index = rig.index();
    let values = rows(5, 12);
    let tenants: Vec<Filter> = (0..4).map(|tenant| Filter::allow(10 * tenant..10 * tenant + 5)).collect();
    let filters: Vec<Filter> = tenants.iter().cycle().take(12).cloned().collect();
    let search =
        || index.search(Vectors::new(&values, DIM).unwrap(), &exact().filter_each(&filters)).unwrap();
    search();
    let (found, calls) = rig.driver.calls_in(search);
    check(&found, 5, 12);
    assert_eq!(calls.into_iter().filter(|&call| call == "cuLaunchKernel").count(), 1);
}
