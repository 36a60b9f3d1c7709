//! The spaces in which rows are coded: in each, squared L2 between points ranks as the metric does.

use rayon::prelude::*;

use super::carve::allocate;
use super::records::{Codes, Rows, Shuffle, Space, Transform, records};
use crate::cuda::kernels::{Kernel, Launch};
use crate::cuda::{DeviceBuffer, Work};
use crate::error::Result;
use crate::metric::Metric;
use crate::vectors::Vectors;

/// The rotation works on runs of 128 values.
pub(super) fn padded_dim(dim: usize) -> usize {
    dim.next_multiple_of(128)
}

/// The host's rows, in the order that they have on the device.
#[derive(Clone, Copy)]
pub(super) struct Slots<'a> {
    pub rows: Vectors<'a>,
    /// The row in each slot, unless that is the slot's own number.
    pub order: Option<&'a [u32]>,
}

impl Slots<'_> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn row(&self, slot: usize) -> Vec<f32> {
        self.rows.wide_row(self.order.map_or(slot, |order| order[slot] as usize)).into_owned()
    }
}

/// Where rows lie after a transform, judged from a sample.
#[derive(Default)]
pub(super) struct Frame {
    transform: Transform,
    /// Medians, so that outliers do not move it.
    centre: Vec<f32>,
}

impl Frame {
    /// The frame for searching.
    pub fn of_rows(rows: Slots<'_>, metric: Metric) -> Self {
        Self::fit(rows, if metric == Metric::Cosine { Transform::TO_LENGTH } else { Transform::KEEP })
    }

    /// The frame for building under the inner product. Dividing each row by its squared norm draws the
    /// long rows, which are the answers, together in the middle, where they link to each other.
    pub fn inverted(rows: Slots<'_>) -> Self {
        Self::fit(rows, Transform::INVERT)
    }

    fn fit(rows: Slots<'_>, transform: Transform) -> Self {
        const SAMPLE: usize = 511;
        let dim = rows.rows.dim();
        let mut frame = Self { transform, centre: vec![0.0; padded_dim(dim)] };
        let order = Shuffle::new(rows.len(), 0);
        let sample: Vec<Vec<f32>> = (0..rows.len().min(SAMPLE))
            .map(|i| frame.point(rows, order.row(i, rows.len()) as usize))
            .collect();
        if !sample.is_empty() {
            frame.centre[..dim].par_iter_mut().enumerate().for_each(|(column, centre)| {
                let mut values: Vec<f32> = sample.iter().map(|point| point[column]).collect();
                *centre = *values.select_nth_unstable_by(sample.len() / 2, f32::total_cmp).1;
            });
        }
        frame
    }

    /// One row, transformed and centred.
    pub fn point(&self, rows: Slots<'_>, row: usize) -> Vec<f32> {
        let mut point = rows.row(row);
        let gain = match self.transform {
            Transform::TO_LENGTH => 1.0 / norm(&point).max(f64::MIN_POSITIVE),
            Transform::INVERT => 1.0 / norm(&point).powi(2).max(1e-30),
            _ => 1.0,
        };
        for (x, centre) in point.iter_mut().zip(&self.centre) {
            *x = (f64::from(*x) * gain) as f32 - centre;
        }
        point
    }

    /// The space holds for as long as the buffer lives.
    pub fn upload(&self, work: &Work) -> Result<(DeviceBuffer, Space)> {
        let (buffer, centre) = allocate(work, |carver| carver.array::<f32>(self.centre.len()))?;
        work.upload(centre, bytemuck::cast_slice(&self.centre))?;
        let (transform, padded_dim) = (self.transform, self.centre.len() as u32);
        Ok((buffer, Space { centre, transform, padded_dim, length: 1.0, norm_weight: 1.0 }))
    }

    /// The spaces of rows and of queries in a search, given this frame's `space`.
    pub fn for_search(&self, space: Space, rows: Slots<'_>, metric: Metric) -> (Space, Space) {
        if metric != Metric::InnerProduct {
            return (space, space);
        }
        // A query's length changes no ranking, and the exact scan's bound is tightest when it is
        // about a row's. Centring the rows shifts all of a query's products alike.
        let mut lengths: Vec<f64> =
            (0..rows.len()).step_by(rows.len() / 63 + 1).map(|row| norm(&self.point(rows, row))).collect();
        lengths.retain(|&length| length > 0.0);
        lengths.sort_by(f64::total_cmp);
        let length = lengths.get(lengths.len() / 2).map_or(1.0, |&median| median as f32);
        let row_space = Space { norm_weight: 0.0, ..space };
        (row_space, Space { centre: 0, transform: Transform::TO_LENGTH, length, ..row_space })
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
