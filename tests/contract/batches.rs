//! A GPU searches a large batch with other kernels than a small one, and picks them by a row's width.

use warpwalk::ElementType::{Bf16, F16, F32, I8, U8};
use warpwalk::Metric::{Cosine, InnerProduct, SquaredL2};
use warpwalk::{Device, ElementType, Metric, Plan};

use crate::support::data::Data;
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::Oracle;
use crate::{build, check_plans, check_walks, search};

/// The distinct queries, which are repeated to fill a batch. Alone, they get small blocks on a GPU with 76 to
/// 150 multiprocessors.
const QUERIES: usize = 601;

pub fn add(suite: &mut Suite) {
    for (element, metric, dim) in [
        (U8, SquaredL2, 3),
        (I8, SquaredL2, 60),
        (U8, SquaredL2, 128),
        (I8, SquaredL2, 192),
        (I8, InnerProduct, 127),
        (U8, Cosine, 40),
        (F16, InnerProduct, 129),
        (Bf16, Cosine, 130),
        (F32, SquaredL2, 1),
        (F32, Cosine, 256),
        (F32, SquaredL2, 384),
        (F16, SquaredL2, 8192),
    ] {
        suite.add(&format!("batches::{element}_{metric}_{dim}"), move |device| {
            let len = if dim < 1000 { 300 } else { 100 };
            let (rows, queries) = Data::embedded(len + QUERIES, dim, 37).split(QUERIES);
            check_batch(device, element, metric, &rows, &queries);
        });
    }
    cases!(suite, large_k, clusters_finer_than_short_codes);
}

#[track_caller]
fn check_batch(device: Device, element: ElementType, metric: Metric, rows: &Data, queries: &Data) {
    let rows = rows.stored_as(element);
    let index = build(device, metric, &rows);
    let oracle = Oracle::new(metric, &rows, &queries.stored_as(element));
    if device != Device::Cpu {
        check_walks(&index, &oracle, &queries.stored_as(element), 10, 0.95);
    }
    check_plans(&index, &oracle.cycled(LARGE_BATCH), &queries.cycled(LARGE_BATCH).stored_as(element), 0.95);
}

fn large_k(device: Device) {
    let (rows, queries) = Data::embedded(1000 + QUERIES, 16, 38).split(QUERIES);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries).cycled(LARGE_BATCH);
    let queries = queries.cycled(LARGE_BATCH);
    for k in [100, 300] {
        oracle.assert_exact(&search(&index, queries.vectors(), k, Plan::Exact), k);
        check_walks(&index, &oracle, &queries, k, 0.95);
    }
}

fn clusters_finer_than_short_codes(device: Device) {
    for apart in [10.0, 1000.0] {
        let (rows, queries) = Data::blobs(600 + QUERIES, 32, 3, apart, 1.0, 39).split(QUERIES);
        check_batch(device, F32, SquaredL2, &rows, &queries);
    }
}
