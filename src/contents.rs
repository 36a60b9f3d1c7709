//! An index as plain host data: what a file holds, and what back ends exchange.

use crate::device::Backend;
use crate::graph::Graph;
use crate::metric::Metric;
use crate::vectors::Rows;

/// The choices that an index keeps, through a save and a load too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub metric: Metric,
    pub seed: u64,
    /// The effort of a search that names none.
    pub effort: f32,
    /// Whether the caller tuned that effort, so that a rebuild must keep it.
    pub tuned: bool,
    pub built_on: Backend,
}

/// Rows, ids and edges, all in slot order. Codes are left out: each back end derives its own.
#[derive(Clone)]
pub(crate) struct Contents {
    pub rows: Rows,
    pub ids: Vec<u64>,
    pub graph: Graph,
}

/// What writes have done to the contents since they were built.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edits {
    /// Slots that no search returns, rising. Their ids may be in use again.
    pub removed: Vec<u32>,
    /// How many of the last slots were added.
    pub appended: usize,
}

/// The earliest row whose id an earlier row has, after that earlier row.
pub(crate) fn first_repeat(ids: &[u64]) -> Option<(usize, usize)> {
    use rayon::slice::ParallelSliceMut;

    if ids.is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut sorted: Vec<(u64, usize)> = ids.iter().copied().zip(0..).collect();
    sorted.par_sort_unstable();
    let repeats = sorted.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    repeats.map(|pair| (pair[0].1, pair[1].1)).min_by_key(|&(_, later)| later)
}
