//! Builds a snapshot on the device: upload, code, partition into cells, reorder, link, repair.

use std::sync::Arc;

use rayon::prelude::*;

use super::cells;
use super::cells::Cells;
use super::link;
use crate::cuda::kernels::{CodingSpace, CopyColumns, DEGREE, DeviceCodes, DeviceRows, EncodeRows};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::cuda::storage::{
    ArenaLayout, COPY_PIECE, DeviceIndex, Frame, Precision, allocate_arena, arena_bytes, borrow_arena,
    row_stride,
};
use crate::graph::spread_entries;
use crate::types::{BuildOptions, ElementType, Metric, Result, Vectors};

/// The shares of a typical build that are done when the rows are uploaded, and when they are in order.
const UPLOADED: f32 = 0.25;
const ORDERED: f32 = 0.35;

struct Arrays {
    codes: DeviceCodes,
    order: u64,
    first_bad_row: u64,
}

fn arrays(arena: &mut ArenaLayout, rows: usize, dim: usize, precision: Precision) -> Arrays {
    let (values, bits) = precision.linking_code(dim);
    let codes = arena.codes(rows, values, bits);
    Arrays { codes, order: arena.array::<u32>(rows), first_bad_row: arena.array::<u32>(1) }
}

/// The most device memory that a build holds at once, unless its data needs float codes.
pub(crate) fn peak_build_bytes(rows: usize, dim: usize, element: ElementType) -> usize {
    /// The stream's scratch, which an exact scan needs most of, and the driver's rounding of each allocation.
    const ALLOWANCE: usize = 64 << 20;
    let codes = arrays(&mut ArenaLayout::at(0), rows, dim, Precision::Bytes).codes;
    let kept = rows * (row_stride(dim, element, Metric::SquaredL2) + DEGREE * size_of::<u32>());
    let linking = link::working_bytes(&codes, rows, cells::cell_count(rows));
    let working = linking.max(cells::working_bytes(&codes, rows));
    kept + arena_bytes(|arena| arrays(arena, rows, dim, Precision::Bytes)) + working + ALLOWANCE
}

impl DeviceIndex {
    /// The device memory that a build of `rows` rows like these needs.
    pub fn bytes_to_build(&self, rows: usize) -> usize {
        let DeviceRows { dim, stride, .. } = self.descriptor.rows;
        let on_host = if self.host_rows.is_some() { stride as usize } else { 0 };
        let float_codes = if self.precision == Precision::Floats { 3 * dim as usize } else { 0 };
        (peak_build_bytes(rows, dim as usize, self.element) + rows * float_codes)
            .saturating_sub(rows * on_host)
    }

    pub fn build(
        stream: &BuildStream,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<Self> {
        let index = Self::with_rows(stream, rows, options.metric, options.placement.rows_on_host)?;
        index.index_rows(stream, ids, Some(rows), options)
    }

    /// A build on the rows in the slots `kept`, which are on the device, and then the valid `rows`.
    pub fn rebuild(
        &self,
        stream: &BuildStream,
        kept: &[u32],
        ids: &[u64],
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<Self> {
        let index = Self::with_room(stream, rows, ids.len(), self.metric, None)?;
        let old = self.descriptor.rows;
        let new = index.descriptor.rows;
        let sources = borrow_arena(stream, |arena| arena.array::<u32>(kept.len()))?;
        stream.upload(sources, bytemuck::cast_slice(kept))?;
        stream.launch(
            &CopyColumns { sources, ..CopyColumns::rows(old.data, new.data, new.stride, kept.len()) }
                .launch(),
        )?;
        stream.upload_rows(
            new.slice(kept.len(), rows.len()).data,
            new.stride as usize,
            rows.bytes(),
            rows.row_bytes(),
        )?;
        index.index_rows(stream, Some(ids), None, options)
    }

    /// Makes an index of the stored rows. Unless they are known to be valid, `given` has them too.
    fn index_rows(
        mut self,
        stream: &BuildStream,
        ids: Option<&[u64]>,
        given: Option<Vectors<'_>>,
        options: &BuildOptions,
    ) -> Result<Self> {
        self.fit_coding(stream)?;
        options.progress.report(UPLOADED)?;
        let order = if self.len() == 0 { Vec::new() } else { self.order_and_link(stream, given, options)? };
        self.fit_coding(stream)?;
        let id_of = |&row: &u32| ids.map_or(row.into(), |ids| ids[row as usize]);
        self.complete(
            stream,
            &order.par_iter().map(id_of).collect::<Vec<u64>>(),
            spread_entries(self.len()),
        )?;
        if self.len() > 0 {
            self.repair(stream)?;
        }
        self.survey(stream, 0).map(|()| self)
    }

    /// The space in which edges are chosen for rows like `sample`. It holds for as long as the buffer lives.
    pub fn linking_space(
        &self,
        stream: &BuildStream,
        sample: Vectors<'_>,
    ) -> Result<(Option<DeviceBuffer>, CodingSpace)> {
        if self.metric != Metric::InnerProduct {
            return Ok((None, self.descriptor.row_space));
        }
        Frame::inverted(sample).upload(stream).map(|(centre, space)| (Some(centre), space))
    }

    /// Gives the caller's row number for each slot.
    fn order_and_link(
        &mut self,
        stream: &BuildStream,
        given: Option<Vectors<'_>>,
        options: &BuildOptions,
    ) -> Result<Vec<u32>> {
        let count = self.len();
        let index = self.descriptor;
        let (_centre, space) = self.linking_space(stream, self.sample(stream)?.1.view())?;
        let (_memory, at) =
            allocate_arena(stream, |arena| arrays(arena, count, index.rows.dim as usize, self.precision))?;
        let encode = EncodeRows::all(index.rows, space, at.codes);

        let mut first_bad_row = u32::MAX;
        stream.fill(at.first_bad_row, 0xff, size_of::<u32>())?;
        stream.launch(&EncodeRows { first_bad_row: at.first_bad_row, ..encode }.launch())?;
        stream.download(at.first_bad_row, bytemuck::bytes_of_mut(&mut first_bad_row))?;
        if let Some(rows) = given.filter(|_| first_bad_row != u32::MAX) {
            rows.check_values("row")?;
        }

        let cells = cells::partition(stream, space, at.codes, count, cells::cell_count(count), options.seed)?
            .bounded();
        match self.host_rows.as_mut().zip(given) {
            Some((pinned, rows)) => {
                Arc::get_mut(pinned).expect("the rows are not shared yet").reorder(rows, &cells.members)?
            }
            None => reorder(stream, &index.rows, &cells, &at)?,
        }
        stream.launch(&encode.launch())?;
        options.progress.report(ORDERED)?;
        let progress = |share: f32| options.progress.report(ORDERED + (1.0 - ORDERED) * share);
        let first_copies = link::link(stream, space, at.codes, &cells, index.edges, progress)?;
        self.link_copies(stream, &first_copies)?;
        Ok(cells.members)
    }
}

/// Puts the rows in cell order, in place. A band of columns at a time passes through the room of
/// the codes, so the rows are never held twice.
fn reorder(stream: &BuildStream, rows: &DeviceRows, cells: &Cells, at: &Arrays) -> Result<()> {
    stream.upload(at.order, bytemuck::cast_slice(&cells.members))?;
    let stride = rows.stride / COPY_PIECE;
    let band = at.codes.stride / COPY_PIECE;
    for first in (0..stride).step_by(band as usize) {
        let home = rows.data + u64::from(first * COPY_PIECE);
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
        [out, back].iter().try_for_each(|copy| stream.launch(&copy.launch()))?;
    }
    Ok(())
}
