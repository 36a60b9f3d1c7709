//! A GPU searches a large batch with other kernels than a small one, and picks them by a row's width.

use warpwalk::ElementType::{F16, F32, I8, U8};
use warpwalk::Metric::{Cosine, InnerProduct, SquaredL2};
use warpwalk::{Device, Plan};

use crate::support::data::Data;
use crate::support::devices::Suite;
use crate::support::oracle::Oracle;
use crate::{build, build_and_check, search};

/// More than four for each multiprocessor of an H100, and no multiple of a warp.
const QUERIES: usize = 601;

pub fn add(suite: &mut Suite) {
    for (element, metric, dim) in [
        (U8, SquaredL2, 3),
        (U8, SquaredL2, 128),
        (I8, SquaredL2, 192),
        (I8, InnerProduct, 127),
        (U8, Cosine, 40),
        (F16, InnerProduct, 129),
        (F32, SquaredL2, 1),
        (F32, Cosine, 256),
        (F32, SquaredL2, 384),
        (F16, SquaredL2, 8192),
    ] {
        suite.add(&format!("batches::{element}_{metric}_{dim}"), move |device| {
            let len = if dim < 1000 { 300 } else { 100 };
            let (rows, queries) = Data::embedded(len + QUERIES, dim, 37).split(QUERIES);
            build_and_check(device, metric, &rows.stored_as(element), &queries.stored_as(element), 0.95);
        });
    }
    cases!(suite, large_k, clusters_that_short_codes_blur);
}

fn large_k(device: Device) {
    let (rows, queries) = Data::embedded(1000 + QUERIES, 16, 38).split(QUERIES);
    let index = build(device, SquaredL2, &rows);
    let oracle = Oracle::new(SquaredL2, &rows, &queries);
    for k in [100, 300] {
        oracle.assert_exact(&search(&index, queries.vectors(), k, Plan::Exact), k);
        let recall = oracle.recall(&search(&index, queries.vectors(), k, Plan::Graph), k);
        assert!(recall >= 0.95, "recall is {recall} at k = {k}");
    }
}

fn clusters_that_short_codes_blur(device: Device) {
    for apart in [10.0, 1000.0] {
        let (rows, queries) = Data::blobs(600 + QUERIES, 32, 3, apart, 1.0, 39).split(QUERIES);
        build_and_check(device, SquaredL2, &rows, &queries, 0.95);
    }
}
