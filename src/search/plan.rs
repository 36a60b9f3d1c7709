//! Turns `k`, and a recall or an effort, into a way to search.

use super::patience::Patience;
use super::selection::{Extent, NARROW};
use crate::types::{Metric, Plan};

/// The longest list a walk keeps. A search that needs more is an exact scan.
pub(crate) const MAX_BEAM: usize = 2048;

/// How hard a search tries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    Fixed(f32),
    /// As hard as each query needs, for this recall.
    ForRecall(f64),
}

/// A checked search, with the index's defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Request {
    /// From 1 to one past `MAX_K`; it may exceed the number of rows.
    pub k: usize,
    pub effort: Effort,
    /// The caller's choice, if any.
    pub plan: Option<Plan>,
}

/// How many rows a back end scans in the time that it takes to expand one.
#[derive(Clone, Copy)]
pub(crate) struct ScanSpeed {
    /// By an exact scan, in place of any walk.
    pub planned: usize,
    /// By the scan that takes over from a walk that gives up.
    pub fallback: usize,
}

/// When a walk stops. It keeps the best `beam` rows seen, and expands the nearest unexpanded one
/// while that is among the first `floor`, or within `reach` times the `k`-th distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Walk {
    pub beam: usize,
    pub floor: usize,
    pub reach: f32,
}

impl Walk {
    /// Expands the whole `beam`.
    pub const fn whole(beam: usize) -> Self {
        Self { beam, floor: beam, reach: 0.0 }
    }
}

/// A search of the graph. It passes through all rows, at first for the `k` nearest. If it may return only some,
/// and the last of its hits lies deeper in its list, it goes on with that place as its `k`. Past `depth` it gives
/// up, and the query is scanned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WalkPlan {
    /// With `patience`, its beam is only the room that the list starts with.
    pub rule: Walk,
    pub patience: Option<Patience>,
    pub k: usize,
    /// At most the beam.
    pub depth: usize,
    /// Hits lie deeper than this only if the nearest rows are denied. That may be a whole cluster, which a walk does
    /// not leave in the best direction. So it also gives up if its list has a [gap](has_gap).
    pub usual_depth: usize,
}

/// Takes the distances a quarter, half and all of the way down a list. Each doubling adds about as much, or in a single
/// dimension four times as much. `kernels/search/walk.cuh` has the same test.
pub(crate) fn has_gap([quarter, half, last]: [f32; 3]) -> bool {
    last - half > 4.0 * (half - quarter)
}

impl Request {
    /// Whether the caller wants no hit missed, as opposed to a scan being the faster way.
    pub fn insists_on_exact(&self) -> bool {
        self.plan == Some(Plan::Exact) || self.effort == Effort::ForRecall(1.0)
    }

    pub const fn exact(k: usize) -> Self {
        Self { k, effort: Effort::ForRecall(1.0), plan: Some(Plan::Exact) }
    }

    fn walk_among_all(&self, metric: Metric, rows: usize, speed: ScanSpeed) -> Option<WalkPlan> {
        let effort = match self.effort {
            Effort::Fixed(effort) => effort,
            Effort::ForRecall(1.0) => return None,
            Effort::ForRecall(recall) => Patience::typical_effort(recall),
        };
        let steps = ((effort * (62 + self.k) as f32).ceil() as usize).max(self.k);
        let scan = match self.plan {
            Some(plan) => plan == Plan::Exact || self.k > MAX_BEAM,
            None => steps > MAX_BEAM || rows <= steps * speed.planned,
        };
        if scan || rows == 0 {
            return None;
        }
        let k = self.k.min(rows);
        let (rule, patience) = match self.effort {
            Effort::Fixed(_) => (fixed_rule(metric, self.k, steps.min(MAX_BEAM)), None),
            Effort::ForRecall(recall) => {
                // The list also holds the window, and the rows that a rerank may need.
                let room = ((steps + k / 2).max(40 + k + k / 2)).min(MAX_BEAM);
                let scan_beam = if self.plan.is_some() { MAX_BEAM } else { rows / speed.fallback };
                // Most queries of any index should stay on its graph.
                let scan_beam = scan_beam.max(10 * room / 3).min(MAX_BEAM);
                (Walk::whole(room), Some(Patience::new(recall, metric, k, scan_beam)))
            }
        };
        Some(WalkPlan { rule, patience, k, depth: k, usual_depth: k })
    }

    /// The walk to take through a graph of `rows` rows, or `None` for an exact scan. The batch size plays no part in
    /// the choice.
    pub fn walk(&self, metric: Metric, rows: usize, extent: Extent, speed: ScanSpeed) -> Option<WalkPlan> {
        let Extent { allowed, denied, is_filtered } = extent;
        if allowed == rows && !is_filtered {
            return self.walk_among_all(metric, rows, speed);
        }
        if allowed < self.k || NARROW * allowed < rows {
            return None;
        }
        // The mean and the deviation of the k-th allowed row's place, if the rows were allowed at random.
        let wanted = self.k as f64;
        let share = allowed as f64 / rows as f64;
        let mean = wanted / share;
        let deviation = (wanted * (1.0 - share)).sqrt() / share;
        let k = mean.round() as usize;
        // A filter's share is only an estimate.
        let margin = if is_filtered { 0.3 * mean } else { 0.0 };
        let usual_depth = (mean + margin.max(6.0 * deviation)) as usize + 8;
        let depth = usual_depth + denied;
        let WalkPlan { rule, patience, .. } =
            Self { k, ..*self }.walk_among_all(metric, allowed, speed).filter(|_| depth <= MAX_BEAM)?;
        let [depth, usual_depth] = [depth, usual_depth].map(|depth| depth.max(rule.beam / 2));
        // A list never shrinks, so a patient walk must have room for what it starts with.
        let patience =
            patience.map(|patience| Patience { scan_beam: patience.scan_beam.max(depth), ..patience });
        Some(WalkPlan { rule: Walk { beam: rule.beam.max(depth), ..rule }, patience, k, depth, usual_depth })
    }
}

fn fixed_rule(metric: Metric, k: usize, beam: usize) -> Walk {
    // A ratio of inner products says nothing about nearness.
    let floor = if metric == Metric::InnerProduct { beam } else { k.max(beam / 4) };
    // Fitted so that the beam and the reach begin to cost recall at about the same effort.
    let reach = 0.935 + 0.055 * (beam.max(10) as f32).ln();
    // The other metrics grow with the square of an angle, and a count of bits with the angle itself.
    Walk { beam, floor, reach: if metric == Metric::Hamming { reach.powf(0.6) } else { reach } }
}
