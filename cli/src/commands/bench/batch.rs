//! Times all of a set's queries as one batch: on a GPU, device to device.

use std::time::{Duration, Instant};

use anyhow::Result;
use warpwalk::{Backend, Device, Index, SearchOptions, Vectors};

use super::resident::Resident;
use super::sweep::Point;
use super::truth::Truth;
use crate::readers::Matrix;

const RUNS: usize = 5;

/// A slow batch is timed well enough by fewer runs.
const ENOUGH: Duration = Duration::from_secs(1);

pub struct Batch<'a> {
    index: &'a Index,
    queries: Vectors<'a>,
    truth: &'a Truth,
    k: usize,
    /// `None` on the CPU.
    resident: Option<Resident>,
}

impl<'a> Batch<'a> {
    pub fn new(index: &'a Index, queries: &'a Matrix, truth: &'a Truth, k: usize) -> Result<Self> {
        // This refuses a bad `k` before any memory is sized by it.
        index.search(queries.slice(0..0)?, &SearchOptions::new(k))?;
        let resident = match index.info().backend {
            Backend::Cuda(ordinal) => Some(Resident::new(Device::Cuda(ordinal), queries, k)?),
            _ => None,
        };
        Ok(Self { index, queries: queries.vectors()?, truth, k, resident })
    }

    pub fn measure(&mut self, effort: f32) -> Result<Point> {
        let (plan, recall, seconds) = if let Some(resident) = &mut self.resident {
            let (plan, seconds) = fastest(|| resident.search(self.index, effort))?;
            (plan, self.truth.recall(resident.ids()?.iter().map(Vec::as_slice)), seconds)
        } else {
            let options = SearchOptions::new(self.k).effort(effort);
            let (found, seconds) = fastest(|| self.index.search(self.queries, &options))?;
            (found.plan(), self.truth.recall((0..found.num_queries()).map(|query| found.ids(query))), seconds)
        };
        Ok(Point { effort, recall, qps: self.queries.len() as f64 / seconds, plan })
    }
}

/// The last of a few runs' results, and the seconds of the fastest.
fn fastest<T>(mut run: impl FnMut() -> warpwalk::Result<T>) -> Result<(T, f64)> {
    let (first, mut best, mut runs) = (Instant::now(), Duration::MAX, 0);
    loop {
        let started = Instant::now();
        let result = run()?;
        best = best.min(started.elapsed());
        runs += 1;
        if runs == RUNS || (runs > 1 && first.elapsed() > ENOUGH) {
            return Ok((result, best.as_secs_f64()));
        }
    }
}
