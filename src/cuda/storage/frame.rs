//! The spaces in which rows are coded: in each, squared L2 between points ranks as the metric does.

use rayon::prelude::*;

use super::arena::allocate_arena;
use crate::cuda::kernels::{
    CodingSpace, DeviceCodes, DeviceRows, DistanceKind, EncodeQueries, EncodeRows, Kernel, Launch, Transform,
};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::distance;
use crate::distance::{INVERSION, dot, inversion};
use crate::types::{Metric, Result, Vectors};

/// The rotation works on runs of 128 values.
pub(crate) fn padded_dim(dim: usize) -> usize {
    dim.next_multiple_of(128)
}

/// The rows that a frame is fitted to.
pub(crate) const FRAME_SAMPLE: usize = 511;

/// Where rows lie after a transform, judged from a sample.
#[derive(Default)]
pub(crate) struct Frame {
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
            (0..sample.len().min(FRAME_SAMPLE)).map(|row| distance::length(&sample.wide_row(row))).collect();
        lengths.sort_by(f64::total_cmp);
        let long = lengths.get(lengths.len() * 19 / 20).map_or(0.0, |length| 1.5 * length);
        let mut frame = Self { transform, centre: vec![0.0; padded_dim(sample.dim())], long };
        let points: Vec<Vec<f32>> = (0..sample.len().min(FRAME_SAMPLE))
            .map(|row| frame.point(&sample.wide_row(row)).collect())
            .collect();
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
            Transform::TO_LENGTH => 1.0 / distance::length(row).max(f64::MIN_POSITIVE),
            Transform::INVERT => inversion(dot(row, row).max(1e-30)),
            _ => 1.0,
        };
        row.iter().zip(&self.centre).map(move |(&x, centre)| (f64::from(x) * gain) as f32 - centre)
    }

    /// The length of a row's point.
    fn radius(&self, row: &[f32]) -> f64 {
        distance::length(&self.point(row).collect::<Vec<f32>>())
    }

    /// The space holds for as long as the buffer lives.
    pub fn upload(&self, stream: &BuildStream) -> Result<(DeviceBuffer, CodingSpace)> {
        let (buffer, centre) = allocate_arena(stream, |arena| arena.array::<f32>(self.centre.len()))?;
        stream.upload(centre, bytemuck::cast_slice(&self.centre))?;
        let transform = self.transform;
        let padded_dim = self.centre.len() as u32;
        Ok((
            buffer,
            CodingSpace {
                centre,
                transform,
                padded_dim,
                length: 1.0,
                norm_weight: 1.0,
                inversion: INVERSION as f32,
                unused: 0,
            },
        ))
    }

    /// The spaces of rows and of queries in a search, given this frame's `space`.
    pub fn for_search(
        &self,
        space: CodingSpace,
        sample: Vectors<'_>,
        metric: Metric,
    ) -> (CodingSpace, CodingSpace) {
        if metric != Metric::InnerProduct {
            return (space, space);
        }
        // A query's length changes no ranking, and the exact scan's bound is tightest when it is
        // about a row's. Centring the rows shifts all of a query's products alike.
        let mut lengths: Vec<f64> = (0..sample.len()).map(|row| self.radius(&sample.wide_row(row))).collect();
        lengths.retain(|&length| length > 0.0);
        lengths.sort_by(f64::total_cmp);
        let length = lengths.get(lengths.len() / 2).map_or(1.0, |&median| median as f32);
        let row_space = CodingSpace { norm_weight: 0.0, length, ..space };
        (row_space, CodingSpace { centre: 0, transform: Transform::TO_LENGTH, ..row_space })
    }
}

impl EncodeRows {
    pub fn all(rows: DeviceRows, space: CodingSpace, codes: DeviceCodes) -> Self {
        Self { rows, space, codes, count: rows.count, kind: DistanceKind::ESTIMATE, ..Self::default() }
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
