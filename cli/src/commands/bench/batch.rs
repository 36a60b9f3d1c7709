//! Times queries in batches, each ended before the next begins: on a GPU, device to device.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use warpwalk::{Index, Neighbors, SearchOptions};

use super::build::gpu_of;
use super::device_batch::DeviceBatch;
use super::point::{Point, Setting};
use super::truth::Truth;
use crate::readers::Matrix;

pub const RUNS: usize = 5;

/// A slow batch is timed well enough by fewer runs.
const ENOUGH: Duration = Duration::from_secs(1);

/// Small calls take only some of the queries: enough for recall, and enough calls to time.
const FEWEST_QUERIES: usize = 2000;
const ENOUGH_CALLS: usize = 100;

/// The first `queries` of a set, at `batch` a call.
#[derive(Clone, Copy, Serialize)]
pub struct Split {
    pub batch: usize,
    pub queries: usize,
}

impl Split {
    pub fn new(batch: usize, available: usize) -> Self {
        let queries = available.min(FEWEST_QUERIES.max(ENOUGH_CALLS * batch));
        Self { batch: batch.min(queries), queries }
    }

    fn calls(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.queries).step_by(self.batch).map(move |first| first..self.queries.min(first + self.batch))
    }
}

pub struct Batch<'a> {
    index: &'a Index,
    queries: &'a Matrix,
    truth: &'a Truth,
    options: SearchOptions,
    /// `None` on the CPU.
    on_device: Option<DeviceBatch>,
}

impl<'a> Batch<'a> {
    pub fn new(index: &'a Index, queries: &'a Matrix, truth: &'a Truth, k: usize) -> Result<Self> {
        Self::with_options(index, queries, truth, k, SearchOptions::new(k))
    }

    pub fn with_options(
        index: &'a Index,
        queries: &'a Matrix,
        truth: &'a Truth,
        k: usize,
        options: SearchOptions,
    ) -> Result<Self> {
        // This refuses a bad `k` before any memory is sized by it.
        index.search(queries.slice(0..0)?, &options)?;
        let on_device =
            gpu_of(index.info().backend).map(|gpu| DeviceBatch::new(gpu, queries, k)).transpose()?;
        Ok(Self { index, queries, truth, options, on_device })
    }

    /// Takes the fastest of at most `runs` passes over the queries.
    pub fn measure(&mut self, split: Split, setting: Setting, runs: usize) -> Result<Point> {
        let options = setting.applied_to(self.options.clone());
        let (calls, recall, seconds) = if let Some(on_device) = &mut self.on_device {
            let (calls, seconds) = fastest(split, runs, |rows| on_device.search(self.index, rows, &options))?;
            let ids = on_device.ids()?;
            (calls, self.truth.recall(ids[..split.queries].iter().map(Vec::as_slice)), seconds)
        } else {
            let search = |rows| self.index.search(self.queries.slice(rows)?, &options);
            let (found, seconds) = fastest(split, runs, search)?;
            let calls = found.iter().map(|found| (found.plan(), found.scanned())).collect();
            (calls, self.truth.recall(found.iter().flat_map(lists)), seconds)
        };
        let queries = split.queries as f64;
        let scanned = calls.iter().map(|&(_, scanned)| scanned).sum::<usize>() as f64 / queries;
        Ok(Point { setting, recall, qps: queries / seconds, plan: calls[0].0, scanned, latency: None })
    }
}

pub fn lists(found: &Neighbors) -> impl Iterator<Item = &[u64]> {
    (0..found.num_queries()).map(|query| found.ids(query))
}

/// The result of each call in the last pass, and the seconds of the fastest pass.
fn fastest<T>(
    split: Split,
    most_runs: usize,
    mut call: impl FnMut(Range<usize>) -> warpwalk::Result<T>,
) -> Result<(Vec<T>, f64)> {
    let first = Instant::now();
    let mut best = Duration::MAX;
    let mut runs = 0;
    loop {
        let started = Instant::now();
        let results = split.calls().map(&mut call).collect::<warpwalk::Result<_>>()?;
        best = best.min(started.elapsed());
        runs += 1;
        if runs == most_runs || (runs > 1 && first.elapsed() > ENOUGH) {
            return Ok((results, best.as_secs_f64()));
        }
    }
}
