//! Builds a snapshot on the device: fit codes, partition into cells, reorder, link, repair.

use super::cells;
use super::coding::Fit;
use super::link;
use crate::cuda::kernels::{CodingSpace, CopyColumns, DeviceCodes, RowNote};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::cuda::storage::{COPY_PIECE, Chosen, Coder, DeviceIndex, Frame, RowStore, allocate_arena};
use crate::graph::{Labels, spread_entries};
use crate::types::{BuildOptions, Metric, Result, Stage, Vectors};

impl DeviceIndex {
    /// Makes an index of its valid rows.
    pub fn build(
        mut self,
        stream: &BuildStream,
        labels: Labels<'_>,
        options: &BuildOptions,
        stage: Stage<'_>,
    ) -> Result<Self> {
        let id_of = |row: u32| Some(labels.id_of(row));
        let fit = self.fit_coding(stream, self.len(), id_of, stage.part(0.0, 0.05))?;
        let order = match self.len() {
            0 => Vec::new(),
            _ => self.order_and_link(stream, fit, options, stage.part(0.05, 0.85))?,
        };
        self.catalog = labels.in_order(&order)?;
        drop(order);
        self.device_catalog.upload(stream, &self.catalog)?;
        let notes = self.complete(stream, spread_entries(self.len()), stage.part(0.85, 0.9))?;
        if self.len() > 0 {
            self.repair(stream, &notes, stage.part(0.9, 1.0))?;
        }
        self.survey_all(stream, &notes).map(|()| self)
    }

    /// Adds what depends on the final order of the rows.
    pub fn complete(
        &mut self,
        stream: &BuildStream,
        entries: Vec<u32>,
        stage: Stage<'_>,
    ) -> Result<Vec<RowNote>> {
        self.allocate_derived(stream)?;
        let notes = self.fill_slots(stream, &Vec::from_iter(0..self.len() as u32), stage)?;
        self.set_entries(stream, entries)?;
        self.pin_rows(stream).map(|()| notes)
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
        fit: Fit,
        options: &BuildOptions,
        stage: Stage<'_>,
    ) -> Result<Vec<u32>> {
        let count = self.len();
        let (_centre, space) = self.linking_space(stream, fit.sample.view())?;
        let axes = fit.for_edges.map(|(principal, code)| principal.projection(stream, code)).transpose()?;
        let whole = self.precision.linking_code(self.row_type.dim);
        let (values, bits) = axes.as_ref().map_or(whole, |axes| (axes.code.values(), axes.code.bits()));
        stream.drop_scratch();
        let (_memory, codes) = allocate_arena(stream, |arena| arena.codes(count, values, bits))?;
        let coder = [Coder { axes: axes.as_ref(), ..Coder::whole(space, codes) }];
        let coded =
            CodingSpace { padded_dim: axes.as_ref().map_or(space.padded_dim, |_| values as u32), ..space };

        self.encode(stream, Chosen::Range(0..count), &coder, stage.part(0.0, 0.06))?;
        stream.drop_scratch();
        let cells = cells::partition(stream, coded, codes, count, options.seed, stage.part(0.06, 0.22))?;
        match self.take_host_rows() {
            Some(mut rows) => {
                rows.reorder(&cells.members, &options.placement, stage.part(0.22, 0.28))?;
                self.set_rows(RowStore::Unmapped(rows.into()));
            }
            None => self.reorder(stream, &cells.members, codes)?,
        }
        self.encode(stream, Chosen::Range(0..count), &coder, stage.part(0.28, 0.34))?;
        stream.drop_scratch();
        let first_copies =
            link::link(stream, coded, codes, &cells, self.descriptor.edges.home, stage.part(0.34, 1.0))?;
        self.link_copies(stream, &first_copies)?;
        Ok(cells.members)
    }

    /// Puts rows on the device in `order`, in place. A band of columns at a time passes through the room of
    /// the codes, so the rows are never held twice.
    fn reorder(&self, stream: &BuildStream, order: &[u32], codes: DeviceCodes) -> Result<()> {
        let rows = self.descriptor.rows;
        let (_memory, sources) = allocate_arena(stream, |arena| arena.array::<u32>(order.len()))?;
        stream.upload(sources, bytemuck::cast_slice(order))?;
        let stride = rows.stride / COPY_PIECE;
        let band = codes.stride / COPY_PIECE;
        for first in (0..stride).step_by(band as usize) {
            let home = rows.data + u64::from(first * COPY_PIECE);
            let spare = codes.data;
            let columns = band.min(stride - first);
            let out = CopyColumns {
                from: home,
                to: spare,
                sources,
                targets: 0,
                from_stride: stride,
                to_stride: band,
                columns,
                rows: rows.count,
            };
            let back = CopyColumns {
                from: spare,
                to: home,
                sources: 0,
                from_stride: band,
                to_stride: stride,
                ..out
            };
            [out, back].iter().try_for_each(|copy| stream.launch(&copy.launch()))?;
        }
        Ok(())
    }
}
