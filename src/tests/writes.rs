//! Writes and filters: what they publish, what they keep for queued searches, and what they give back.

use super::rig::{Batch, DIM, Rig, contents, exact, launch, rows};
use crate::index::{Filter, Index};
use crate::types::{LoadOptions, Result, Vectors};

/// Adds rows with ids from `first` on.
pub(crate) fn add(index: &Index, first: u64, count: usize) -> Result<()> {
    index.add(&(first..).take(count).collect::<Vec<u64>>(), Vectors::new(&rows(first, count), DIM)?)
}

/// Replaces the rows with ids from `first` on, one write for each. The simulated kernels take a value for a slot.
pub(crate) fn churn(index: &Index, first: u64, count: u64) -> Result<()> {
    (first..first + count)
        .try_for_each(|id| index.upsert(&[id % 100], Vectors::new(&rows(id * 7 % 100, 1), DIM)?))
}

pub(crate) fn rows_address(index: &Index) -> u64 {
    index.pin().store.searcher().unwrap().device.descriptor.rows.data
}

#[test]
fn endless_churn_uses_slots_again_and_holds_no_more_memory() {
    let rig = Rig::new();
    let index = rig.index();
    let after = |first| {
        churn(&index, first, 100).unwrap();
        (index.pin().catalog().len(), rig.driver.device_memory().0)
    };
    let held = [0, 100, 200].map(after);
    assert!(held[2].0 < 200 && held[2].1 <= held[1].1 * 11 / 10, "{held:?}");
    rig.finish_with(index);
}

#[test]
fn an_index_leaves_the_memory_of_a_prepared_search_rather_than_change_it() {
    let rig = Rig::new();
    let index = rig.index();
    let batch = rig.batch(10, 2);
    churn(&index, 0, 200).unwrap();
    let pinned = rows_address(&index);
    let stride = index.pin().store.searcher().unwrap().device.descriptor.rows.stride;
    churn(&index, 200, 100).unwrap();
    assert_eq!(rows_address(&index), pinned, "it moved for no reader");

    let live = Vec::from_iter(index.pin().catalog().live_slots());
    let read = || {
        Vec::from_iter(
            live.iter()
                .map(|&slot| rig.driver.read::<u8>(pinned + u64::from(slot * stride), stride as usize)),
        )
    };
    let seen = read();
    let mut prepared = batch.prepare(&index).unwrap();
    churn(&index, 300, 200).unwrap();
    assert!(rows_address(&index) != pinned && read() == seen);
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
    let rows = rows_address(&index);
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
    let index = rig.place(&contents(&rows(0, len), DIM), &LoadOptions::new()).unwrap();
    // There is no room for the rebuild that would drop them.
    rig.driver.set_capacity(8 << 20);
    index.remove(&Vec::from_iter(0..len as u64)).unwrap();
    assert_eq!(index.info().removed, len);
    let search = || batch.search(&index, rig.driver.stream()).unwrap().wait().unwrap();
    search();
    let ((), calls) = rig.driver.calls_in(search);
    assert_eq!(calls.into_iter().filter(|&call| call == "cuLaunchKernel").count(), 1);
}

#[test]
fn small_tenants_share_their_launches() {
    let rig = Rig::new();
    let index = rig.index();
    let values = rows(5, 12);
    let tenants: Vec<Filter> = (0..4).map(|tenant| Filter::allow(10 * tenant..10 * tenant + 5)).collect();
    let filters: Vec<Filter> = tenants.iter().cycle().take(12).cloned().collect();
    let search =
        || index.search(Vectors::new(&values, DIM).unwrap(), &exact().filter_each(&filters)).unwrap();
    search();
    let launches = |search: &dyn Fn()| {
        rig.driver.calls_in(search).1.into_iter().filter(|&call| call == "cuLaunchKernel").count()
    };
    let of_two = exact().filter_each(&filters[..2]);
    assert_eq!(
        launches(&|| drop(search())),
        launches(&|| drop(index.search(Vectors::new(&values[..2 * DIM], DIM).unwrap(), &of_two)))
    );
}
