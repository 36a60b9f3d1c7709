//! What a build holds of the device's memory.

use super::rig::{DIM, Rig, exact, rows};
use crate::types::{Advice, BuildOptions, ErrorKind, Plan, Vectors};

const MIB: usize = 1 << 20;

/// The simulated kernels find no error in any code, so rows this wide get short ones.
const WIDE: usize = 768;

#[test]
fn a_build_keeps_to_its_budget_or_says_what_would_fit() {
    let rig = Rig::new();
    let values = vec![1f32; 40_000 * WIDE];
    let rows = Vectors::new(&values, WIDE).unwrap();
    let build = |options: BuildOptions| {
        let mut builder = rig.builder(&options);
        (0..4).try_for_each(|part| builder.add(None, rows.slice(part * 10_000..(part + 1) * 10_000)))?;
        builder.finish().map(drop)
    };
    build(BuildOptions::default()).unwrap();
    let unbounded = rig.driver.take_peak();
    assert!(unbounded <= crate::gpu::peak_build_bytes(rows.len(), WIDE, rows.element()).unwrap());

    let mut fitted = Vec::new();
    for budget in [80, 130, 180, 200, 230].map(|mib| mib * MIB) {
        match build(BuildOptions::default().memory_budget(budget)) {
            Ok(()) => fitted.push(budget),
            Err(error) => {
                assert_eq!((error.kind(), error.advice()), (ErrorKind::OutOfMemory, Advice::FixCall));
                let message = error.to_string();
                assert!(message.contains("memory_budget") && message.contains("rows_on_host"), "{message}");
            }
        }
        assert!(rig.driver.take_peak() <= budget);
    }
    assert!(fitted.len() < 5 && fitted[0] < unbounded, "{fitted:?} of {unbounded}");
    build(BuildOptions::default().memory_budget(80 * MIB).rows_on_host(true)).unwrap();
    rig.finish();
}

#[test]
fn an_index_that_cannot_fit_is_refused_at_its_first_batch() {
    let rig = Rig::new();
    let mut builder = rig.builder(&BuildOptions::default().rows_on_host(true).memory_budget(100 * MIB));
    builder.expect_rows(1_000_000).unwrap();
    let error = builder.add(None, Vectors::new(&rows(0, 1), DIM).unwrap()).unwrap_err();
    assert!(error.to_string().contains("split them among several indexes"), "{error}");
    assert_eq!(rig.driver.take_peak(), 0);
}

#[test]
fn short_codes_are_searched_in_order_and_leave_nothing_behind() {
    let rig = Rig::new();
    let values = vec![1f32; 1000 * WIDE];
    let rows = Vectors::new(&values, WIDE).unwrap();
    let index = rig.build(rows, &BuildOptions::default()).unwrap();
    assert!(index.pin().store.searcher().unwrap().device.axes.is_some());
    index.add(&[5000], rows.slice(0..1)).unwrap();
    for queries in [1, 40] {
        index.search(rows.slice(0..queries), &exact().plan(Plan::Graph)).unwrap();
    }
    drop(index);
    rig.finish();
}
