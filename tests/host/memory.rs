//! Each call gets ever more host memory, until it succeeds. Before that it must fail with `OutOfMemory`, not abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering};

use warpwalk::{Device, ErrorKind, Filter, ImportOptions, Index, Metric, Plan, Result, SearchOptions};

use crate::support::data::Data;
use crate::{build, on_cpu};

pub const CASES: &[(&str, fn())] = &[
    ("searches_that_outgrow_the_host", searches_that_outgrow_the_host),
    ("indexes_that_outgrow_the_host", indexes_that_outgrow_the_host),
];

const PLENTY: isize = isize::MAX / 2;

/// The bytes that may still be allocated.
static LEFT: AtomicIsize = AtomicIsize::new(PLENTY);

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: it only counts and refuses; the system's allocator does the rest.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let take = |left: isize| Some(left - layout.size() as isize).filter(|&left| left >= 0);
        match LEFT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            // SAFETY: the caller's promise is the same.
            Ok(_) => unsafe { System.alloc(layout) },
            Err(_) => std::ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        LEFT.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

/// The least room is what the small allocations of a call need.
fn squeezed<T>(name: &str, call: impl Fn() -> Result<T>) -> T {
    let rooms = std::iter::successors(Some(2 << 20), |room| Some(room + room / 8));
    for (refusals, room) in rooms.enumerate() {
        LEFT.store(room, Ordering::Relaxed);
        let outcome = call();
        LEFT.store(PLENTY, Ordering::Relaxed);
        match outcome {
            Ok(value) if refusals > 0 => return value,
            Ok(_) => break,
            Err(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{name}: {error}"),
        }
    }
    panic!("{name} was never short of memory");
}

fn searches_that_outgrow_the_host() {
    let rows = Data::normal(600, 4, 1);
    let index = build(&rows, Metric::SquaredL2).unwrap();
    let all = SearchOptions::new(16_384).plan(Plan::Exact);
    let filters = [Filter::deny([]), Filter::deny([600])].into_iter().cycle().take(600).collect::<Vec<_>>();
    let each = all.clone().filter_each(&filters);
    let answers = [
        squeezed("search", || index.search(rows.vectors(), &all)),
        squeezed("filter_each", || index.search(rows.vectors(), &each)),
        squeezed("search_radius", || index.search_radius(rows.vectors(), f32::MAX, &all)),
        squeezed("knn_graph", || index.knn_graph(&all, true)).1,
    ];
    answers.iter().for_each(|found| assert_eq!((found.ids(599)[0], found.ids(599).len()), (599, 600)));
    let ids = vec![7; 100_000];
    assert_eq!(squeezed("get", || index.get(&ids))[99_999].as_deref(), Some(rows.row(7)));
}

fn indexes_that_outgrow_the_host() {
    const ROWS: usize = 20_000;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    // Short rows, so that the edges and the lists of ids count. Most are copies, which are quick to link.
    let distinct = Data::normal(1000, 24, 1);
    let rows = Data::new((0..ROWS).flat_map(|row| distinct.row(row % 1000)).copied().collect(), 24);
    let index = squeezed("build", || build(&rows, Metric::InnerProduct));

    let more = Data::normal(100, 24, 2);
    let ids = Vec::from_iter(100_000..100_100);
    let add = || index.add(&ids, more.vectors()).inspect_err(|_| assert_eq!(index.info().len, ROWS));
    squeezed("add", add);
    squeezed("save", || index.save(&path));
    let bytes = squeezed("to_bytes", || index.to_bytes());
    assert_eq!(bytes, std::fs::read(&path).unwrap());
    squeezed("verify", || index.verify());
    squeezed("copy_to", || index.copy_to(&on_cpu()));
    squeezed("load", || Index::load(&path, &on_cpu()));
    squeezed("compact", || index.compact());
    index.export_hnswlib(&path).unwrap();
    let options = ImportOptions::new().metric(Metric::InnerProduct).device(Device::Cpu);
    assert_eq!(squeezed("import", || Index::import(&path, &options)).info().len, ROWS + 100);
}
