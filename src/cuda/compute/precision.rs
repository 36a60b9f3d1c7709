//! Measures how short a code the data allows.
//!
//! A code is good enough when the error that it puts on a near distance is small beside the gap
//! between a row's 10th and 32nd neighbours. Those come from an exact search for a sample of rows.

use super::probe::Scope;
use super::resident::Resident;
use super::space::{norm, padded_dim};
use crate::cuda::Work;
use crate::error::Result;
use crate::metric::Metric;
use crate::plan::{Plan, Request};
use crate::vectors::Vectors;

const SAMPLE: usize = 128;
pub(super) const NEAR: usize = 10;
pub(super) const FAR: usize = 32;

/// Rounding error as a share of a point's length: of a 4-bit row, and of two 8-bit codes together.
const NIBBLE_ERROR: f64 = 0.107;
const BYTE_ERROR: f64 = 0.011;

/// The most error, as a share of the gap, for all but the worst twentieth of the sample.
const TOLERATED: f64 = 0.6;

/// The shortest form of a row that still tells its neighbours apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    Nibbles,
    Bytes,
    Floats,
}

impl Precision {
    pub fn tolerating(exposure: f64) -> Self {
        match exposure {
            _ if exposure * NIBBLE_ERROR <= TOLERATED => Self::Nibbles,
            _ if exposure * BYTE_ERROR <= TOLERATED => Self::Bytes,
            _ => Self::Floats,
        }
    }

    /// The values, and the bits of each, in the codes from which edges are chosen.
    pub fn linking_code(self, dim: usize) -> (usize, u32) {
        if self == Self::Floats { (dim.next_multiple_of(32), 32) } else { (padded_dim(dim), 8) }
    }
}

/// `rows` are those in `slots`, a fair sample of the index, which needs no graph, codes or ids yet.
pub(super) fn measure(work: &Work, index: &Resident, slots: &[u32], rows: Vectors<'_>) -> Result<Precision> {
    if rows.len() < SAMPLE {
        return Ok(Precision::Floats);
    }
    let request = Request { k: FAR + 1, effort: 1.0, plan: Some(Plan::Exact) };
    let found = index.probe(work, &slots[..SAMPLE], &request, Scope::All)?.distances;
    let of_row = |(row, found): (usize, &[f32])| exposure(index, rows, row, found[NEAR], found[FAR]);
    let mut exposures: Vec<f64> = found.chunks(request.k).enumerate().map(of_row).collect();
    let exposure = *exposures.select_nth_unstable_by(SAMPLE * 19 / 20, f64::total_cmp).1;
    let precision = Precision::tolerating(exposure);
    tracing::debug!(exposure, ?precision, "measured the coding error");
    Ok(precision)
}

/// By how many gaps a row's `near` distance changes, for a coding error as long as the row's own point.
pub(super) fn exposure(index: &Resident, rows: Vectors<'_>, row: usize, near: f32, far: f32) -> f64 {
    // Ties leave no gap, yet any of the tied rows is a right answer.
    const LEAST_GAP: f64 = 0.03;
    let row = rows.wide_row(row);
    let near = f64::from(near);
    let far = f64::from(far);
    let (slope, gap) = match index.metric {
        Metric::SquaredL2 => (2.0 * near.sqrt(), (far - near).max(LEAST_GAP * near)),
        Metric::Cosine => ((2.0 * near).sqrt(), (far - near).max(LEAST_GAP * near)),
        Metric::InnerProduct => (norm(&row), far - near),
    };
    // Only the part of the error that lies along the line to the neighbour counts.
    let error = index.frame.radius(&row) / f64::from(index.descriptor.row_space.padded_dim).sqrt();
    if gap > 0.0 { error * slope / gap } else { 0.0 }
}
