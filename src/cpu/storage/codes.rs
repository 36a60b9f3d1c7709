//! Eight-bit codes of rows. Each has its own step and knows its own error, so one wild row costs
//! the others nothing.

use rayon::prelude::*;

use super::simd::{CODE_STEP, code_dot};
use crate::distance::{Geometry, sum_pairs, widest};
use crate::rows::{AppendOnly, HostRows, RowSet};
use crate::types::room::reserve;
use crate::types::{Result, Stage, Vectors};

/// What turns a code back into a point.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Scale {
    pub step: f32,
    /// The squared length of the coded point.
    pub squared: f32,
    /// A bound on the distance from the coded point to the true one.
    pub error: f32,
}

/// The codes of `weight * row - centre`.
pub(crate) struct Codes {
    pub geometry: Geometry,
    pub centre: Vec<f32>,
    pub codes: AppendOnly<i8>,
    /// The bytes in a code.
    pub width: usize,
    pub scales: AppendOnly<Scale>,
}

impl Codes {
    pub fn new(rows: &HostRows, geometry: Geometry, stage: Stage<'_>) -> Result<Self> {
        let centre = rows.with_set(|rows| Ok(centre(rows, geometry)))?;
        let width = rows.row_type().dim.next_multiple_of(CODE_STEP);
        let codes = AppendOnly::with_room_past(rows.len() * width)?;
        let scales = AppendOnly::with_room_past(rows.len())?;
        let mut all = Self { geometry, centre, codes, width, scales };
        rows.in_chunks(stage, |chunk| all.followed_by(chunk).map(|longer| all = longer))?;
        Ok(all)
    }

    /// The memory that the codes of `rows` take, with their room to grow.
    pub fn bytes_for(rows: &HostRows) -> usize {
        rows.len() * (rows.row_type().dim.next_multiple_of(CODE_STEP) + size_of::<Scale>()) * 3 / 2
    }

    /// These codes, and then those of `rows`.
    pub fn followed_by(&self, rows: Vectors<'_>) -> Result<Self> {
        let Self { geometry, ref centre, width, .. } = *self;
        let mut scales = Vec::new();
        reserve(&mut scales, rows.len(), "the index")?;
        let codes = self.codes.extended(rows.len() * width, |codes| {
            (codes.par_chunks_exact_mut(width).enumerate().with_min_len(64))
                .map(|(row, code)| encode(&rows.wide_row(row), geometry, centre, code))
                .collect_into_vec(&mut scales);
        })?;
        Ok(Self { geometry, centre: centre.clone(), codes, width, scales: self.scales.followed_by(&scales)? })
    }
}

/// Each column's median over a sample. A mean would follow a single outlier.
fn centre(rows: RowSet<'_>, geometry: Geometry) -> Vec<f32> {
    let sample = (0..rows.len()).step_by(rows.len() / 256 + 1).map(|row| rows.wide_row(row));
    let sample: Vec<_> = sample.map(|row| (geometry.weight(&row).0, row)).collect();
    let median = |column: usize| {
        let mut seen: Vec<f32> = sample.iter().map(|(w, row)| (w * f64::from(row[column])) as f32).collect();
        *seen.select_nth_unstable_by(sample.len() / 2, f32::total_cmp).1
    };
    (0..rows.dim()).map(|column| if sample.is_empty() { 0.0 } else { median(column) }).collect()
}

/// Writes the code of `row` over the zeros in `code`.
pub(crate) fn encode(row: &[f32], geometry: Geometry, centre: &[f32], code: &mut [i8]) -> Scale {
    /// Adding this leaves a small number, rounded, in the low bits; unlike a cast, it vectorises.
    const ROUNDER: f32 = (3 << 22) as f32;
    let (weight, lift) = geometry.weight(row);
    let mut point = vec![0.0; row.len()];
    let (step, levels) = widest(
        #[inline(always)]
        || {
            for (to, (&x, &c)) in point.iter_mut().zip(row.iter().zip(centre)) {
                *to = (weight * f64::from(x) - f64::from(c)) as f32;
            }
            let largest = point.iter().map(|x| x.abs().to_bits()).fold(0, u32::max);
            let step = (f32::from_bits(largest) / 127.0).max(f32::MIN_POSITIVE);
            for (to, x) in code.iter_mut().zip(&point) {
                *to = (x / step + ROUNDER).to_bits() as i8;
            }
            (step, code_dot(code, code))
        },
    );
    let squared = (f64::from(step).powi(2) * f64::from(levels)) as f32 + lift;
    let lost =
        sum_pairs(&point, &code[..row.len()], |x, level| f64::from(x - step * f32::from(level)).powi(2));
    // The two small terms cover rounding and underflow when codes are compared in `f32`.
    Scale { step, squared, error: lost.sqrt() as f32 + 1e-3 * squared.sqrt() + 1e-19 }
}
