//! Times writes, and searches what they leave. Every history ends with the set's own rows and ids.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use warpwalk::{BuildOptions, Device, Index, LoadOptions};

use super::batch::{Batch, RUNS, Split};
use super::build::gpu_of;
use super::calls::Calls;
use super::context::Bench;
use super::point::DEFAULT;

const ROWS_AN_ADD: usize = 10_000;
const SINGLE_ADDS: usize = 200;
const SEARCHERS: usize = 32;
const ROWS_AN_UPSERT: usize = 100;

fn ids(rows: Range<usize>) -> Vec<u64> {
    rows.map(|row| row as u64).collect()
}

impl Bench<'_> {
    pub fn writes(&mut self) -> Result<()> {
        let base = &self.set.base;
        let fresh = &self.built.index;
        let rows = base.rows;
        let device = gpu_of(fresh.info().backend).unwrap_or(Device::Cpu);
        let add = |index: &Index, part: Range<usize>| index.add(&ids(part.clone()), base.slice(part)?);
        self.history("fresh", rows, self.built.seconds, fresh)?;

        let index = fresh.copy_to(&LoadOptions::new().device(device))?;
        let started = Instant::now();
        for tenth in (0..10).map(|tenth| tenth * rows / 10..(tenth + 1) * rows / 10) {
            index.remove(&ids(tenth.clone()))?;
            add(&index, tenth)?;
        }
        self.history("replaced a tenth at a time", rows, started.elapsed().as_secs_f64(), &index)?;

        let last = rows - SINGLE_ADDS.min(rows / 16)..rows;
        let started = Instant::now();
        last.clone().try_for_each(|row| index.upsert(&[row as u64], base.slice(row..row + 1)?))?;
        self.history("then replaced one row a call", last.len(), started.elapsed().as_secs_f64(), &index)?;
        self.beside_a_writer(&index)?;
        drop(index);

        let index =
            Index::build(base.slice(0..rows / 2)?, &BuildOptions::new(fresh.info().metric).device(device))?;
        let started = Instant::now();
        (rows / 2..rows)
            .step_by(ROWS_AN_ADD)
            .try_for_each(|first| add(&index, first..rows.min(first + ROWS_AN_ADD)))?;
        self.history(
            "grown from half, 10,000 rows a call",
            rows - rows / 2,
            started.elapsed().as_secs_f64(),
            &index,
        )
    }

    /// One query a call from many threads, while another replaces rows with themselves.
    fn beside_a_writer(&mut self, index: &Index) -> Result<()> {
        let base = &self.set.base;
        let searching = AtomicBool::new(true);
        let started = Instant::now();
        let write = || -> Result<usize> {
            let parts = (0..base.rows)
                .step_by(ROWS_AN_UPSERT)
                .map(|first| first..base.rows.min(first + ROWS_AN_UPSERT));
            let upsert = |part: Range<usize>| {
                Ok(index.upsert(&ids(part.clone()), base.slice(part.clone())?).map(|()| part.len())?)
            };
            parts.cycle().take_while(|_| searching.load(Ordering::Relaxed)).map(upsert).sum()
        };
        let calls = Calls { index, queries: &self.set.queries, truth: self.truth, k: self.k };
        let (point, written) = std::thread::scope(|scope| {
            let writer = scope.spawn(write);
            let point = calls.threads(SEARCHERS, DEFAULT);
            searching.store(false, Ordering::Relaxed);
            (point, writer.join().expect("a write never panics"))
        });
        self.report.writes(
            &point?,
            "32 threads beside a writer",
            written? as f64 / started.elapsed().as_secs_f64(),
        )
    }

    fn history(&mut self, name: &'static str, rows: usize, seconds: f64, index: &Index) -> Result<()> {
        let queries = &self.set.queries;
        let mut batch = Batch::new(index, queries, self.truth, self.k)?;
        let point = batch.measure(Split::new(queries.rows, queries.rows), DEFAULT, RUNS)?;
        self.report.writes(&point, name, rows as f64 / seconds)
    }
}
