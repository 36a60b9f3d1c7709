//! Eight-bit codes of rows. Each has its own step and knows its own error, so one wild row costs
//! the others nothing. Rows of bits keep their size.

use rayon::prelude::*;

use super::simd::{CODE_STEP, bit_dot, code_dot};
use crate::distance::{Geometry, sum_pairs, widest};
use crate::graph::Catalog;
use crate::rows::{HostRows, RowSet, Table};
use crate::types::room::zeros;
use crate::types::{Result, RowType, Stage, Vectors};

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
#[derive(Clone)]
pub(crate) struct Codes {
    pub geometry: Geometry,
    pub centre: Vec<f32>,
    pub codes: Table<i8>,
    /// The bytes in a code.
    pub width: usize,
    /// Whether a code has a bit for each value, as the rows do, and not a byte.
    pub are_bits: bool,
    pub scales: Table<Scale>,
}

impl Codes {
    /// They are centred on the live rows of `catalog`, or on all. Only the writer of `rows` may call it.
    pub fn new(
        rows: &HostRows,
        catalog: Option<&Catalog>,
        geometry: Geometry,
        stage: Stage<'_>,
    ) -> Result<Self> {
        let step = catalog.map_or(rows.len(), Catalog::live) / 256 + 1;
        let sample = (0..rows.len()).filter(|&row| catalog.is_none_or(|catalog| catalog.is_live(row as u32)));
        let centre = rows.with_set(|rows| Ok(centre(rows, sample.step_by(step), geometry)))?;
        let width = width_for(rows.row_type());
        let (mut codes, mut scales) = (Table::zeroed(rows.len(), width)?, Table::zeroed(rows.len(), 1)?);
        let mut done = 0;
        rows.in_chunks(stage, |chunk| {
            let (codes, scales) = (&mut codes.unshared()[done * width..], &mut scales.unshared()[done..]);
            encode_all(
                chunk,
                geometry,
                &centre,
                &mut codes[..chunk.len() * width],
                &mut scales[..chunk.len()],
            );
            done += chunk.len();
            Ok(())
        })?;
        Ok(Self { geometry, centre, codes, width, are_bits: rows.row_type().is_of_bits(), scales })
    }

    /// The memory that the codes of `rows` take, with their room to grow.
    pub fn bytes_for(rows: &HostRows) -> usize {
        rows.len() * (width_for(rows.row_type()) + size_of::<Scale>()) * 3 / 2
    }

    /// # Safety
    /// As [`Table::write`].
    pub unsafe fn write(&mut self, slots: &[u32], rows: Vectors<'_>) -> Result<()> {
        let mut codes = zeros(rows.len() * self.width, "the index")?;
        let mut scales = zeros(rows.len(), "the index")?;
        encode_all(rows, self.geometry, &self.centre, &mut codes, &mut scales);
        // SAFETY: the caller's promise is the same.
        unsafe { self.codes.write(slots, &codes).and_then(|()| self.scales.write(slots, &scales)) }
    }

    /// As [`Table::detach`].
    pub fn detach(&mut self) -> Result<()> {
        self.codes.detach().and_then(|()| self.scales.detach())
    }

    /// Each of `slots`, after its squared distance from the centre.
    pub fn radii(
        &self,
        slots: impl Iterator<Item = u32> + Clone,
    ) -> impl Iterator<Item = (f32, u32)> + Clone {
        slots.map(|slot| (self.scales.get(slot).squared, slot))
    }
}

fn width_for(RowType { dim, element }: RowType) -> usize {
    element.units(dim).next_multiple_of(CODE_STEP)
}

fn encode_all(rows: Vectors<'_>, geometry: Geometry, centre: &[f32], codes: &mut [i8], scales: &mut [Scale]) {
    let places = codes.par_chunks_exact_mut(width_for(rows.row_type())).zip(scales);
    (places.enumerate().with_min_len(64)).for_each(|(row, (code, scale))| {
        *scale = match rows.row_type().is_of_bits() {
            true => encode_bits(&rows.wide_row(row), centre, code),
            false => encode(&rows.wide_row(row), geometry, centre, code),
        }
    });
}

/// Each column's median over a sample. A mean would follow a single outlier.
fn centre(rows: RowSet<'_>, sample: impl Iterator<Item = usize>, geometry: Geometry) -> Vec<f32> {
    let sample: Vec<_> =
        sample.map(|row| rows.wide_row(row)).map(|row| (geometry.weight(&row).0, row)).collect();
    let median = |column: usize| {
        let mut seen: Vec<f32> = sample.iter().map(|(w, row)| (w * f64::from(row[column])) as f32).collect();
        *seen.select_nth_unstable_by(sample.len() / 2, f32::total_cmp).1
    };
    (0..rows.dim()).map(|column| if sample.is_empty() { 0.0 } else { median(column) }).collect()
}

/// Sets a bit of `code`, which is zeros, wherever `row` differs from the centre. A mean of rows is rounded.
pub(crate) fn encode_bits(row: &[f32], centre: &[f32], code: &mut [i8]) -> Scale {
    for (byte, (row, centre)) in code.iter_mut().zip(row.chunks(8).zip(centre.chunks(8))) {
        *byte = row.iter().zip(centre).fold(0, |byte, (x, c)| byte << 1 | i8::from((x - c).abs() > 0.5));
    }
    // The error only covers the rounding of square roots.
    Scale { step: 1.0, squared: bit_dot(code, code) as f32, error: 1e-3 }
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
