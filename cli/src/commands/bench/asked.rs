//! Sets the recall that a search asks for beside the one that it gets, and beside what hindsight would do.

use anyhow::Result;

use super::batch::{Batch, RUNS};
use super::context::Bench;
use super::point::Setting::{Effort, Recall};
use super::sweep;

const ASKED: [f64; 3] = [0.9, 0.95, 0.99];

impl Bench<'_> {
    pub fn asked(&mut self) -> Result<()> {
        let whole = self.split(self.set.queries.rows);
        let lone = self.split(1);
        let mut batch = Batch::new(&self.built.index, &self.set.queries, self.truth, self.k)?;
        let scan = batch.measure(whole, Recall(1.0), RUNS)?;
        let mut effort = 1.0;
        for asked in ASKED {
            let point = batch.measure(whole, Recall(asked), RUNS)?;
            effort =
                sweep::least(point.recall, effort, &mut |effort| batch.measure(whole, Effort(effort), 1))?;
            let fixed = batch.measure(whole, Effort(effort), RUNS)?;
            self.report.asked(&point, whole, fixed.qps.max(scan.qps))?;
            self.report.single(&self.calls().single(lone.queries, Recall(asked))?, lone)?;
        }
        Ok(())
    }
}
