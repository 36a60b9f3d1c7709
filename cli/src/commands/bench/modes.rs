//! The things that can be measured on a built index.

use anyhow::Result;

use super::batch::{Batch, RUNS, Split};
use super::build;
use super::calls::Calls;
use super::context::Bench;
use super::point::Setting::Effort;
use super::point::{Point, Setting};
use super::report::Report;
use super::sweep::{self, FLOORS};
use super::truth::Truth;

const SMALL_BATCHES: [usize; 3] = [1000, 100, 10];
const LARGE_K: usize = 100;
const THREADS: [usize; 3] = [16, 64, 256];
const IN_FLIGHT: [usize; 2] = [256, 4096];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Mode {
    /// The build from host memory, which every mode reports, and one from GPU memory
    Build,
    /// The index's device memory, on a GPU
    Memory,
    /// All queries in one batch, over a range of efforts
    Batch,
    /// Asked against achieved recall, beside the fastest fixed effort or scan that gives as much
    Asked,
    /// One query a call, host to host
    Single,
    /// 16, 64 and 256 threads with one query a call, at recall 0.95
    Threads,
    /// 256 and 4,096 asynchronous calls in flight, from three threads, at recall 0.95
    Async,
    /// Batches of 1,000, 100 and 10
    Small,
    /// One batch with k = 100, and batches of 1,000
    K100,
    /// One batch under filters that allow 100% to 0.01%, and with a filter for each query
    Filter,
    /// Adds and removals, and one batch after them
    Writes,
}

impl Mode {
    pub fn searches_only_from_the_host(self) -> bool {
        matches!(self, Self::Build | Self::Memory | Self::Single | Self::Threads | Self::Async)
    }
}

impl<'a> Bench<'a> {
    pub fn run(&mut self, mode: Mode) -> Result<()> {
        match mode {
            Mode::Build => build::gpu_of(self.built.index.info().backend).map_or(Ok(()), |device| {
                self.report.gpu_build(build::timed_from_gpu(&self.set.base, device, self.options)?)
            }),
            Mode::Memory => self.built.bytes.map_or(Ok(()), |bytes| self.report.memory(bytes)),
            Mode::Batch => self.curve().map(drop),
            Mode::Asked => self.asked(),
            Mode::Single => self.single(),
            Mode::Threads => self.concurrent(&THREADS, Calls::threads, Report::threads),
            Mode::Async => self.concurrent(&IN_FLIGHT, Calls::in_flight, Report::in_flight),
            Mode::Small => {
                SMALL_BATCHES.into_iter().try_for_each(|size| self.batches(self.truth, self.k, size))?;
                self.recall_by_batch_size()
            }
            Mode::Filter => self.filters(),
            Mode::Writes => self.writes(),
            Mode::K100 => {
                let truth = Truth::new(self.set, &self.built.index, LARGE_K)?;
                self.batches(&truth, LARGE_K, self.set.queries.rows)?;
                self.batches(&truth, LARGE_K, SMALL_BATCHES[0])
            }
        }
    }

    pub fn curve(&mut self) -> Result<Vec<Point>> {
        let index = &self.built.index;
        let whole = self.split(self.set.queries.rows);
        let mut batch = Batch::new(index, &self.set.queries, self.truth, self.k)?;
        let mut measure = |effort| batch.measure(whole, Effort(effort), RUNS);
        self.report.curve_heading()?;
        let mut points = Vec::new();
        let mut keep = |point: &Point| {
            points.push(*point);
            self.report.curve(point)
        };
        if self.efforts.is_empty() {
            sweep::run(measure, keep)?;
        } else {
            self.efforts.iter().try_for_each(|&effort| keep(&measure(effort)?))?;
        }
        Ok(points)
    }

    fn batches(&mut self, truth: &Truth, k: usize, size: usize) -> Result<()> {
        let mut batch = Batch::new(&self.built.index, &self.set.queries, truth, k)?;
        let split = self.split(size);
        for effort in self.efforts_for(FLOORS.len(), |effort| batch.measure(split, Effort(effort), 1))? {
            self.report.batches(&batch.measure(split, Effort(effort), RUNS)?, k, split)?;
        }
        Ok(())
    }

    fn single(&mut self) -> Result<()> {
        let calls = self.calls();
        let split = self.split(1);
        for effort in self.efforts_for(FLOORS.len(), |effort| calls.single(split.queries, Effort(effort)))? {
            self.report.single(&calls.single(split.queries, Effort(effort))?, split)?;
        }
        Ok(())
    }

    fn concurrent(
        &mut self,
        callers: &[usize],
        measure: fn(&Calls<'a>, usize, Setting) -> Result<Point>,
        report: fn(&mut Report<'a>, &Point, usize) -> Result<()>,
    ) -> Result<()> {
        let calls = self.calls();
        let split = self.split(1);
        for mut effort in self.efforts_for(1, |effort| calls.single(split.queries, Effort(effort)))? {
            for &callers in callers {
                // Threads get through more queries than the effort was chosen on, so recall may fall short.
                for _ in 0..4 {
                    let point = measure(&calls, callers, Effort(effort))?;
                    report(&mut self.report, &point, callers)?;
                    if point.recall >= FLOORS[0] || !self.efforts.is_empty() {
                        break;
                    }
                    effort = sweep::rounded(effort * 1.04 + 0.01);
                }
            }
        }
        Ok(())
    }

    /// The same queries at the same effort, in calls of each size.
    fn recall_by_batch_size(&mut self) -> Result<()> {
        let mut batch = Batch::new(&self.built.index, &self.set.queries, self.truth, self.k)?;
        let queries = self.split(1).queries;
        let effort = self.efforts.first().unwrap_or(&self.guesses[0]);
        for size in
            [queries].into_iter().chain(SMALL_BATCHES.into_iter().chain([1]).filter(|&size| size < queries))
        {
            let split = Split { batch: size, queries };
            self.report.recall(&batch.measure(split, Effort(*effort), 1)?, split)?;
        }
        Ok(())
    }

    /// The caller's efforts, or else the least that reach each of the first `floors`.
    fn efforts_for(
        &mut self,
        floors: usize,
        mut measure: impl FnMut(f32) -> Result<Point>,
    ) -> Result<Vec<f32>> {
        if !self.efforts.is_empty() {
            return Ok(self.efforts.to_vec());
        }
        for (guess, floor) in self.guesses.iter_mut().zip(FLOORS).take(floors) {
            *guess = sweep::least(floor, *guess, &mut measure)?;
        }
        Ok(self.guesses[..floors].to_vec())
    }

    pub fn split(&self, batch: usize) -> Split {
        Split::new(batch, self.set.queries.rows)
    }

    pub fn calls(&self) -> Calls<'a> {
        Calls { index: &self.built.index, queries: &self.set.queries, truth: self.truth, k: self.k }
    }
}
