//! Times a batch under filters that allow less and less. Each one's truth is an exact search under it.

use std::time::Instant;

use anyhow::Result;
use warpwalk::{Filter, Index, SearchOptions};

use super::batch::{Batch, RUNS, Split, lists};
use super::context::Bench;
use super::point::{DEFAULT, Point};
use super::truth::Truth;

/// Allowed rows in 10,000.
const SHARES: [u64; 5] = [10_000, 5000, 1000, 100, 1];

/// Tenants of 3, 30, 300 rows and so on, this many of each size that fits.
const TENANTS_A_SIZE: usize = 100;

/// Spreads ids evenly over 10,000 lots. `benches/compare.py` gives cuVS the same rows.
fn lot_of(id: u64) -> u64 {
    (id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % 10_000
}

impl Bench<'_> {
    pub fn filters(&mut self) -> Result<()> {
        let index = &self.built.index;
        let rows = self.set.base.rows as u64;
        // The rows farthest from one query are far from many others too.
        let origin = self.set.queries.slice(0..1)?;
        let mut by_distance = Vec::new();
        for first in (0..rows).step_by(16_384) {
            let part = Filter::allow(first..rows.min(first + 16_384));
            let found = index.search(origin, &SearchOptions::new(16_384).filter(&part))?;
            by_distance.extend(found.distances(0).iter().copied().zip(found.ids(0).iter().copied()));
        }
        by_distance.sort_by(|a, b| b.0.total_cmp(&a.0));

        for share in SHARES {
            let random = Filter::allow((0..rows).filter(|&id| lot_of(id) < share));
            let far =
                Filter::allow(by_distance.iter().take((rows * share / 10_000) as usize).map(|&(_, id)| id));
            for (filter, far) in
                [(random, false), (far, true)].into_iter().take(if share == 10_000 { 1 } else { 2 })
            {
                let options = |k| SearchOptions::new(k).filter(&filter);
                let truth = Truth::searched(index, self.set.queries.vectors()?, self.k, options)?;
                let mut batch =
                    Batch::with_options(index, &self.set.queries, &truth, self.k, options(self.k))?;
                let whole = Split::new(self.set.queries.rows, self.set.queries.rows);
                self.report.filter(&batch.measure(whole, DEFAULT, RUNS)?, share as f64 / 1e4, far)?;
            }
        }
        self.tenants(index)
    }

    /// A filter for each query, host to host.
    fn tenants(&mut self, index: &Index) -> Result<()> {
        let rows = self.set.base.rows as u64;
        let queries = self.set.queries.vectors()?;
        let sizes = std::iter::successors(Some(3), |size| Some(size * 10)).take_while(|&size| size < rows);
        let of_size = |size: u64| {
            (0..rows - size).step_by(size as usize).take(TENANTS_A_SIZE).map(move |first| first..first + size)
        };
        let tenants: Vec<Filter> =
            sizes.flat_map(of_size).chain(std::iter::once(0..rows)).map(Filter::allow).collect();
        let filters: Vec<Filter> = tenants.iter().cycle().take(queries.len()).cloned().collect();
        let options = |k| SearchOptions::new(k).filter_each(&filters);
        let truth = Truth::searched(index, queries, self.k, options)?;
        let options = options(self.k);
        let started = Instant::now();
        let found = index.search(queries, &options)?;
        let qps = queries.len() as f64 / started.elapsed().as_secs_f64();
        let recall = truth.recall(lists(&found));
        let scanned = found.scanned() as f64 / queries.len() as f64;
        let point = Point { setting: DEFAULT, recall, qps, plan: found.plan(), scanned, latency: None };
        self.report.tenants(&point, tenants.len().min(queries.len()))
    }
}
