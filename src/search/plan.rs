//! Turns `k` and `effort` into a way to search.

use super::selection::NARROW;
use crate::types::{Metric, Plan};

/// The longest list a walk keeps. A search that needs more is an exact scan.
pub(crate) const MAX_BEAM: usize = 2048;

/// A checked search, with the index's defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Request {
    /// From 1 to one past `MAX_K`; it may exceed the number of rows.
    pub k: usize,
    pub effort: f32,
    /// The caller's choice, if any.
    pub plan: Option<Plan>,
}

/// When a walk stops. It keeps the best `beam` rows seen, and expands the nearest unexpanded one
/// while that is among the first `floor`, or within `reach` times the `k`-th distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Walk {
    pub beam: usize,
    pub floor: usize,
    pub reach: f32,
}

/// A walk for a search that may return only some rows. It passes through all of them, at first for the
/// `k` nearest. If the last hit that it may return then lies deeper in its list, it goes on with that place
/// as its `k`, and expands every row before it. Past `depth` it gives up, and the query is scanned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FilteredWalk {
    pub rule: Walk,
    pub k: usize,
    /// At most the beam.
    pub depth: usize,
}

impl Request {
    /// As [`walk`](Self::walk), when only `allowed` of the `rows` may be returned.
    pub fn filtered_walk(
        &self,
        metric: Metric,
        rows: usize,
        allowed: usize,
        rows_per_step: usize,
    ) -> Option<FilteredWalk> {
        if allowed < self.k || NARROW * allowed < rows {
            return None;
        }
        // The mean and the deviation of the k-th allowed row's place, if the rows were allowed at random.
        let wanted = self.k as f64;
        let share = allowed as f64 / rows as f64;
        let mean = wanted / share;
        let deviation = (wanted * (1.0 - share)).sqrt() / share;
        let k = mean.round() as usize;
        let depth = (mean + 6.0 * deviation) as usize + 8;
        let rule = Self { k, ..*self }.walk(metric, allowed, rows_per_step).filter(|_| depth <= MAX_BEAM)?;
        let depth = depth.max(rule.beam / 2);
        Some(FilteredWalk { rule: Walk { beam: rule.beam.max(depth), ..rule }, k, depth })
    }

    /// The walk to take, or `None` for an exact scan. A back end scans `rows_per_step` rows in the
    /// time that it takes to expand one. The batch size plays no part in the choice.
    pub fn walk(&self, metric: Metric, rows: usize, rows_per_step: usize) -> Option<Walk> {
        let steps = ((self.effort * (62 + self.k) as f32).ceil() as usize).max(self.k);
        let scan = match self.plan {
            Some(plan) => plan == Plan::Exact || self.k > MAX_BEAM,
            None => steps > MAX_BEAM || rows <= steps * rows_per_step,
        };
        if scan || rows == 0 {
            return None;
        }
        let beam = steps.min(MAX_BEAM);
        // A ratio of inner products says nothing about nearness.
        let floor = if metric == Metric::InnerProduct { beam } else { self.k.max(beam / 4) };
        // Fitted so that the beam and the reach begin to cost recall at about the same effort.
        Some(Walk { beam, floor, reach: 0.935 + 0.055 * (beam.max(10) as f32).ln() })
    }
}
