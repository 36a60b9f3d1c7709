//! Measures how short a code the data allows.
//!
//! A code is good enough when the error that it puts on a near distance is small beside the gap
//! between a row's 10th and 32nd neighbours. Those come from an exact search for a sample of rows.

use super::carve::allocate;
use super::pipeline::Io;
use super::records::{Descriptor, Rows};
use super::scan::Scan;
use super::space::{Frame, Slots, norm};
use crate::cuda::Work;
use crate::error::Result;
use crate::metric::Metric;

const SAMPLE: usize = 128;
const NEAR: usize = 10;
const FAR: usize = 32;

/// Rounding error as a share of a point's length: of a 4-bit row, and of two 8-bit codes together.
const NIBBLE_ERROR: f64 = 0.107;
const BYTE_ERROR: f64 = 0.011;

/// The most error, as a share of the gap, for all but the worst twentieth of the sample.
const TOLERATED: f64 = 0.6;

/// The shortest form of a row that still tells its neighbours apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Precision {
    Nibbles,
    Bytes,
    Floats,
}

/// `index` has the same `rows`, in the same order; it needs no graph, codes or ids yet.
pub(super) fn measure(
    work: &Work,
    index: &Descriptor,
    rows: Slots<'_>,
    frame: &Frame,
    metric: Metric,
) -> Result<Precision> {
    let k = FAR + 1;
    if rows.len() < SAMPLE {
        return Ok(Precision::Floats);
    }
    let step = (rows.len() / SAMPLE).min((u32::MAX / index.rows.stride) as usize);
    let scan = Scan::new(index, work.limits(), k, SAMPLE);
    let (_memory, (descriptor, scratch, io)) = allocate(work, |carver| {
        let (descriptor, scratch) = (carver.array::<Descriptor>(1), carver.array::<u8>(scan.scratch_bytes()));
        let io = Io {
            queries: index.rows.data,
            ids: carver.array::<u64>(SAMPLE * k),
            distances: carver.array::<f32>(SAMPLE * k),
            counts: carver.array::<u32>(SAMPLE),
            status: carver.array::<u32>(1),
            width: k,
            watched: false,
        };
        (descriptor, scratch, io)
    })?;
    work.upload(descriptor, bytemuck::bytes_of(index))?;
    let sample = Rows { count: SAMPLE as u32, stride: index.rows.stride * step as u32, ..index.rows };
    scan.launches(&io.batch(descriptor, sample, k), scratch)
        .iter()
        .try_for_each(|launch| work.launch(launch))?;

    let lengths: Vec<(f64, f64)> =
        (0..SAMPLE).map(|i| (norm(&rows.row(i * step)), norm(&frame.point(rows, i * step)))).collect();
    let mut distances = vec![0f32; SAMPLE * k];
    work.download(io.distances, bytemuck::cast_slice_mut(&mut distances))?;
    let spread = f64::from(index.row_space.padded_dim).sqrt();
    let mut exposures: Vec<f64> = (distances.chunks(k).zip(lengths))
        .map(|(found, (length, radius))| {
            exposure(metric, found[NEAR].into(), found[FAR].into(), length) * radius / spread
        })
        .collect();
    let exposure = *exposures.select_nth_unstable_by(SAMPLE * 19 / 20, f64::total_cmp).1;
    let precision = match exposure {
        _ if exposure * NIBBLE_ERROR <= TOLERATED => Precision::Nibbles,
        _ if exposure * BYTE_ERROR <= TOLERATED => Precision::Bytes,
        _ => Precision::Floats,
    };
    tracing::debug!(exposure, ?precision, "measured the coding error");
    Ok(precision)
}

/// By how many gaps the `near` distance changes when the neighbour moves one unit towards the query.
fn exposure(metric: Metric, near: f64, far: f64, query_length: f64) -> f64 {
    // Ties leave no gap, yet any of the tied rows is a right answer.
    const LEAST_GAP: f64 = 0.03;
    let (slope, gap) = match metric {
        Metric::SquaredL2 => (2.0 * near.sqrt(), (far - near).max(LEAST_GAP * near)),
        Metric::Cosine => ((2.0 * near).sqrt(), (far - near).max(LEAST_GAP * near)),
        Metric::InnerProduct => (query_length, far - near),
    };
    if gap > 0.0 { slope / gap } else { 0.0 }
}
