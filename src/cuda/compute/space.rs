//! The spaces in which rows are coded: in each, squared L2 between points ranks as the metric does.

use rayon::prelude::*;

use super::carve::allocate;
use super::records::{Codes, Rows, Space, Transform, records};
use crate::cuda::kernels::{Kernel, Launch};
use crate::cuda::{DeviceBuffer, Work};
use crate::error::Result;
use crate::metric::Metric;
use crate::vectors::Vectors;

/// The rotation works on runs of 128 values.
pub(super) fn padded_dim(dim: usize) -> usize {
    dim.next_multiple_of(128)
}

/// Under the inner product, edges are chosen between rows divided by this power of their length. That draws
/// the long rows, which are the answers, towards the middle. With 2, every row would link to the few longest
/// and none to a fairly long one; with 1, a walk could not climb to them.
const INVERSION: f64 = 1.375;

/// The rows that a frame is fitted to.
pub(super) const SAMPLE: usize = 511;

/// Where rows lie after a transform, judged from a sample.
#[derive(Default)]
pub(super) struct Frame {
    transform: Transform,
    /// Medians, so that outliers do not move it.
    centre: Vec<f32>,
    /// Few rows are longer than this.
    pub long: f64,
}

impl Frame {
    /// The frame for searching.
    pub fn of_rows(sample: Vectors<'_>, metric: Metric) -> Self {
        Self::fit(sample, if metric == Metric::Cosine { Transform::TO_LENGTH } else { Transform::KEEP })
    }

    /// The frame for choosing edges under the inner product.
    pub fn inverted(sample: Vectors<'_>) -> Self {
        Self::fit(sample, Transform::INVERT)
    }

    fn fit(sample: Vectors<'_>, transform: Transform) -> Self {
        let mut lengths: Vec<f64> =
            (0..sample.len().min(SAMPLE)).map(|row| norm(&sample.wide_row(row))).collect();
        lengths.sort_by(f64::total_cmp);
        let long = lengths.get(lengths.len() * 19 / 20).map_or(0.0, |length| 1.5 * length);
        let mut frame = Self { transform, centre: vec![0.0; padded_dim(sample.dim())], long };
        let points: Vec<Vec<f32>> =
            (0..sample.len().min(SAMPLE)).map(|row| frame.point(&sample.wide_row(row)).collect()).collect();
        if !points.is_empty() {
            frame.centre[..sample.dim()].par_iter_mut().enumerate().for_each(|(column, centre)| {
                let mut values: Vec<f32> = points.iter().map(|point| point[column]).collect();
                *centre = *values.select_nth_unstable_by(points.len() / 2, f32::total_cmp).1;
            });
        }
        frame
    }

    /// One row, transformed and centred.
    fn point<'a>(&'a self, row: &'a [f32]) -> impl Iterator<Item = f32> + 'a {
        let gain = match self.transform {
            Transform::TO_LENGTH => 1.0 / norm(row).max(f64::MIN_POSITIVE),
            Transform::INVERT => norm(row).max(1e-15).powf(-INVERSION),
            _ => 1.0,
        };
        row.iter().zip(&self.centre).map(move |(&x, centre)| (f64::from(x) * gain) as f32 - centre)
    }

    /// The length of a row's point.
    pub fn radius(&self, row: &[f32]) -> f64 {
        self.point(row).map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt()
    }

    /// The space holds for as long as the buffer lives.
    pub fn upload(&self, work: &Work) -> Result<(DeviceBuffer, Space)> {
        let (buffer, centre) = allocate(work, |carver| carver.array::<f32>(self.centre.len()))?;
        work.upload(centre, bytemuck::cast_slice(&self.centre))?;
        let transform = self.transform;
        let padded_dim = self.centre.len() as u32;
        Ok((buffer, Space { centre, transform, padded_dim, length: 1.0, norm_weight: 1.0 }))
    }

    /// The spaces of rows and of queries in a search, given this frame's `space`.
    pub fn for_search(&self, space: Space, sample: Vectors<'_>, metric: Metric) -> (Space, Space) {
        if metric != Metric::InnerProduct {
            return (space, space);
        }
        // A query's length changes no ranking, and the exact scan's bound is tightest when it is
        // about a row's. Centring the rows shifts all of a query's products alike.
        let mut lengths: Vec<f64> = (0..sample.len()).map(|row| self.radius(&sample.wide_row(row))).collect();
        lengths.retain(|&length| length > 0.0);
        lengths.sort_by(f64::total_cmp);
        let length = lengths.get(lengths.len() / 2).map_or(1.0, |&median| median as f32);
        let row_space = Space { norm_weight: 0.0, length, ..space };
        (row_space, Space { centre: 0, transform: Transform::TO_LENGTH, ..row_space })
    }
}

pub(super) fn norm(values: &[f32]) -> f64 {
    values.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

records! {
    pub(super) struct EncodeRows {
        rows: Rows,
        space: Space,
        codes: Codes,
        chosen: u64,
        first_bad_row: u64,
        count: u32,
        unused: u32,
    }

    pub(super) struct EncodeQueries {
        index: u64,
        queries: Rows,
        codes: Codes,
        nearest_entry: u64,
        lower_bound: u32,
        unused: u32,
    }
}

impl EncodeRows {
    pub fn all(rows: Rows, space: Space, codes: Codes) -> Self {
        Self { rows, space, codes, count: rows.count, ..Self::default() }
    }

    pub fn launch(&self) -> Launch {
        Launch::warps(Kernel::EncodeRows, self.count as usize, self.space.padded_dim as usize, self)
    }
}

impl EncodeQueries {
    pub fn launch(&self) -> Launch {
        Launch::warps(Kernel::EncodeQueries, self.queries.count as usize, self.codes.stride as usize, self)
    }
}
