//! Distances between stored rows, in plain `f32`: enough to choose edges by.

use std::borrow::Cow;

use crate::metric::Metric;
use crate::vectors::Vectors;

pub(super) struct Point<'a> {
    /// Under the cosine, of unit length or zero.
    values: Cow<'a, [f32]>,
    metric: Metric,
}

impl<'a> Point<'a> {
    pub fn new(rows: Vectors<'a>, row: u32, metric: Metric) -> Self {
        let mut values = rows.wide_row(row as usize);
        if metric == Metric::Cosine {
            let length = values.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
            let scale = if length > 0.0 { length.recip() } else { 0.0 };
            values = values.iter().map(|&x| (f64::from(x) * scale) as f32).collect();
        }
        Self { values, metric }
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Smaller is nearer.
    pub fn distance(&self, other: &Self) -> f32 {
        match self.metric {
            Metric::SquaredL2 => sum(&self.values, &other.values, |a, b| (a - b) * (a - b)),
            Metric::Cosine | Metric::InnerProduct => -sum(&self.values, &other.values, |a, b| a * b),
        }
    }
}

fn sum(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    // Separate sums let the loop vectorise.
    let mut sums = [0.0; 16];
    for (a, b) in a.chunks(sums.len()).zip(b.chunks(sums.len())) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum += term(a, b));
    }
    sums.iter().sum()
}
