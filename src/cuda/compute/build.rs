//! Builds a snapshot on the device: upload, code, partition into cells, reorder, link, mend.

use std::sync::Arc;

use rayon::prelude::*;

use super::carve::{Carver, allocate, borrow, measure};
use super::cells::{self, Cells};
use super::copy::{CopyColumns, PIECE};
use super::link;
use super::precision::Precision;
use super::probe::Scope;
use super::records::{Codes, Rows, Space};
use super::resident::{Resident, row_stride};
use super::space::{EncodeRows, Frame};
use crate::calibrate;
use crate::cuda::{DeviceBuffer, Work};
use crate::error::Result;
use crate::graph::{DEGREE, spread_entries};
use crate::metric::Metric;
use crate::options::BuildOptions;
use crate::vectors::{ElementType, Vectors};

/// The shares of a typical build that are done when the rows are uploaded, and when they are in order.
const UPLOADED: f32 = 0.25;
const ORDERED: f32 = 0.35;

struct Arrays {
    codes: Codes,
    order: u64,
    first_bad_row: u64,
}

fn arrays(carver: &mut Carver, rows: usize, dim: usize, precision: Precision) -> Arrays {
    let (values, bits) = precision.linking_code(dim);
    let codes = carver.codes(rows, values, bits);
    Arrays { codes, order: carver.array::<u32>(rows), first_bad_row: carver.array::<u32>(1) }
}

/// The most device memory that a build holds at once, unless its data needs float codes.
pub(crate) fn peak_build_bytes(rows: usize, dim: usize, element: ElementType) -> usize {
    /// The work's scratch, which an exact scan needs most of, and the driver's rounding of each allocation.
    const ALLOWANCE: usize = 64 << 20;
    let codes = arrays(&mut Carver::at(0), rows, dim, Precision::Bytes).codes;
    let kept = rows * (row_stride(dim, element, Metric::SquaredL2) + DEGREE * size_of::<u32>());
    let linking = link::working_bytes(&codes, rows, cells::cell_count(rows));
    let working = linking.max(cells::working_bytes(&codes, rows));
    kept + measure(|carver| arrays(carver, rows, dim, Precision::Bytes)) + working + ALLOWANCE
}

impl Resident {
    /// The device memory that a build of `rows` rows like these needs.
    pub fn bytes_to_build(&self, rows: usize) -> usize {
        let Rows { dim, stride, .. } = self.descriptor.rows;
        let on_host = if self.host_rows.is_some() { stride as usize } else { 0 };
        let float_codes = if self.precision == Precision::Floats { 3 * dim as usize } else { 0 };
        (peak_build_bytes(rows, dim as usize, self.element) + rows * float_codes)
            .saturating_sub(rows * on_host)
    }

    /// Also gives the default effort.
    pub fn build(
        work: &Work,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        let index = Self::with_rows(work, rows, options.metric, options.placement.rows_on_host)?;
        index.index_rows(work, ids, Some(rows), options)
    }

    /// A build on the rows in the slots `kept`, which are on the device, and then the valid `rows`.
    pub fn rebuild(
        &self,
        work: &Work,
        kept: &[u32],
        ids: &[u64],
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        let index = Self::with_room(work, rows, ids.len(), self.metric, None)?;
        let old = self.descriptor.rows;
        let new = index.descriptor.rows;
        let sources = borrow(work, |carver| carver.array::<u32>(kept.len()))?;
        work.upload(sources, bytemuck::cast_slice(kept))?;
        work.launch(
            &CopyColumns { sources, ..CopyColumns::rows(old.data, new.data, new.stride, kept.len()) }
                .launch(),
        )?;
        work.upload_rows(
            new.slice(kept.len(), rows.len()).data,
            new.stride as usize,
            rows.bytes(),
            rows.row_bytes(),
        )?;
        index.index_rows(work, Some(ids), None, options)
    }

    /// Makes an index of the stored rows. Unless they are known to be valid, `given` has them too.
    fn index_rows(
        mut self,
        work: &Work,
        ids: Option<&[u64]>,
        given: Option<Vectors<'_>>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        self.fit_coding(work)?;
        options.progress.report(UPLOADED)?;
        let order = if self.len() == 0 { Vec::new() } else { self.order_and_link(work, given, options)? };
        self.fit_coding(work)?;
        let id_of = |&row: &u32| ids.map_or(row.into(), |ids| ids[row as usize]);
        self.complete(work, &order.par_iter().map(id_of).collect::<Vec<u64>>(), spread_entries(self.len()))?;
        if self.len() > 0 {
            self.mend(work)?;
        }
        let search =
            |slots: &[u32], request: &_| Ok(self.probe(work, slots, request, Scope::Others)?.distances);
        let effort = calibrate::default_effort(self.len(), search)?;
        Ok((self, effort))
    }

    /// The space in which edges are chosen for rows like `sample`. It holds for as long as the buffer lives.
    pub(super) fn linking_space(
        &self,
        work: &Work,
        sample: Vectors<'_>,
    ) -> Result<(Option<DeviceBuffer>, Space)> {
        if self.metric != Metric::InnerProduct {
            return Ok((None, self.descriptor.row_space));
        }
        Frame::inverted(sample).upload(work).map(|(centre, space)| (Some(centre), space))
    }

    /// Gives the caller's row number for each slot.
    fn order_and_link(
        &mut self,
        work: &Work,
        given: Option<Vectors<'_>>,
        options: &BuildOptions,
    ) -> Result<Vec<u32>> {
        let count = self.len();
        let index = self.descriptor;
        let (_centre, space) = self.linking_space(work, self.sample(work)?.1.view())?;
        let (_memory, at) =
            allocate(work, |carver| arrays(carver, count, index.rows.dim as usize, self.precision))?;
        let encode = EncodeRows::all(index.rows, space, at.codes);

        let mut first_bad_row = u32::MAX;
        work.fill(at.first_bad_row, 0xff, size_of::<u32>())?;
        work.launch(&EncodeRows { first_bad_row: at.first_bad_row, ..encode }.launch())?;
        work.download(at.first_bad_row, bytemuck::bytes_of_mut(&mut first_bad_row))?;
        if let Some(rows) = given.filter(|_| first_bad_row != u32::MAX) {
            rows.check_values("row")?;
        }

        let cells =
            cells::partition(work, space, at.codes, count, cells::cell_count(count), options.seed)?.bounded();
        match self.host_rows.as_mut().zip(given) {
            Some((pinned, rows)) => {
                Arc::get_mut(pinned).expect("the rows are not shared yet").reorder(rows, &cells.members)?
            }
            None => reorder(work, &index.rows, &cells, &at)?,
        }
        work.launch(&encode.launch())?;
        options.progress.report(ORDERED)?;
        let progress = |share: f32| options.progress.report(ORDERED + (1.0 - ORDERED) * share);
        let first_copies = link::link(work, space, at.codes, &cells, index.edges, progress)?;
        self.link_copies(work, &first_copies)?;
        Ok(cells.members)
    }
}

/// Puts the rows in cell order, in place. A band of columns at a time passes through the room of
/// the codes, so the rows are never held twice.
fn reorder(work: &Work, rows: &Rows, cells: &Cells, at: &Arrays) -> Result<()> {
    work.upload(at.order, bytemuck::cast_slice(&cells.members))?;
    let stride = rows.stride / PIECE;
    let band = at.codes.stride / PIECE;
    for first in (0..stride).step_by(band as usize) {
        let home = rows.data + u64::from(first * PIECE);
        let spare = at.codes.data;
        let columns = band.min(stride - first);
        let out = CopyColumns {
            from: home,
            to: spare,
            sources: at.order,
            targets: 0,
            from_stride: stride,
            to_stride: band,
            columns,
            rows: rows.count,
        };
        let back =
            CopyColumns { from: spare, to: home, sources: 0, from_stride: band, to_stride: stride, ..out };
        [out, back].iter().try_for_each(|copy| work.launch(&copy.launch()))?;
    }
    Ok(())
}
