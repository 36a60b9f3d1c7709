//! Fits codes to the rows, at a build or a load: as short as the data allows.
//!
//! A code is good enough when the error that it puts on a near distance is small beside the gap
//! between a row's 10th and 32nd neighbours. Those come from an exact search for a sample of rows.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::self_search::Scope;
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, Frame, Precision};
use crate::distance;
use crate::graph::{Contents, Settings};
use crate::search::Request;
use crate::types::{Metric, Result, Vectors};

const SAMPLE: usize = 128;
pub(crate) const NEAR: usize = 10;
pub(crate) const FAR: usize = 32;

impl DeviceIndex {
    /// Copies a valid index to the device, and derives its codes.
    pub fn upload(
        stream: &BuildStream,
        contents: &Contents,
        settings: &Settings,
        rows_on_host: bool,
    ) -> Result<Self> {
        let rows = contents.rows.view();
        let mut index = Self::with_rows(stream, rows, settings.metric, rows_on_host)?;
        stream.upload(index.descriptor.edges, cast_slice(&contents.graph.edges))?;
        index.fit_coding(stream)?;
        index.complete(stream, &contents.ids, contents.graph.entries.clone())?;
        index.survey(stream, 0).map(|()| index)
    }

    /// Chooses the spaces and the precision from a sample of slots. A build does so again once the rows
    /// are in order, so that it ends with the very codes that a load of its file will derive.
    pub fn fit_coding(&mut self, stream: &BuildStream) -> Result<()> {
        let (slots, rows) = self.sample(stream)?;
        self.frame = Arc::new(Frame::of_rows(rows.view(), self.metric));
        let (centre, space) = self.frame.upload(stream)?;
        self.centre = Some(centre.into());
        (self.descriptor.row_space, self.descriptor.query_space) =
            self.frame.for_search(space, rows.view(), self.metric);
        self.precision = measure_precision(stream, self, &slots, rows.view())?;
        Ok(())
    }
}

/// `rows` are those in `slots`, a fair sample of the index, which needs no graph, codes or ids yet.
fn measure_precision(
    stream: &BuildStream,
    index: &DeviceIndex,
    slots: &[u32],
    rows: Vectors<'_>,
) -> Result<Precision> {
    if rows.len() < SAMPLE {
        return Ok(Precision::Floats);
    }
    let request = Request::exact(FAR + 1);
    let found = index.search_own_rows(stream, &slots[..SAMPLE], &request, Scope::All)?.distances;
    let of_row = |(row, found): (usize, &[f32])| sensitivity(index, rows, row, found[NEAR], found[FAR]);
    let mut sensitivities: Vec<f64> = found.chunks(request.k).enumerate().map(of_row).collect();
    let sensitivity = *sensitivities.select_nth_unstable_by(SAMPLE * 19 / 20, f64::total_cmp).1;
    let precision = Precision::tolerating(sensitivity);
    tracing::debug!(sensitivity, ?precision, "measured the coding error");
    Ok(precision)
}

/// By how many gaps a row's `near` distance changes, for a coding error as long as the row's own point.
pub(crate) fn sensitivity(index: &DeviceIndex, rows: Vectors<'_>, row: usize, near: f32, far: f32) -> f64 {
    // Ties leave no gap, yet any of the tied rows is a right answer.
    const LEAST_GAP: f64 = 0.03;
    let row = rows.wide_row(row);
    let near = f64::from(near);
    let far = f64::from(far);
    let (slope, gap) = match index.metric {
        Metric::SquaredL2 => (2.0 * near.sqrt(), (far - near).max(LEAST_GAP * near)),
        Metric::Cosine => ((2.0 * near).sqrt(), (far - near).max(LEAST_GAP * near)),
        Metric::InnerProduct => (distance::length(&row), far - near),
    };
    // Only the part of the error that lies along the line to the neighbour counts.
    let error = index.frame.radius(&row) / f64::from(index.descriptor.row_space.padded_dim).sqrt();
    if gap > 0.0 { error * slope / gap } else { 0.0 }
}
