//! Copies a finished index to the device, a chunk at a time, and derives its codes.

use bytemuck::cast_slice_mut;

use crate::cuda::kernels::{Descriptor, Projection};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{Derived, DeviceIndex, Precision, RowStore, SlotArray, row_stride};
use crate::graph::{Hubs, List, Slots, read_rows};
use crate::rows::HostRows;
use crate::types::{LoadOptions, Metric, Result, RowHome, Rows, Stage};

impl DeviceIndex {
    pub fn upload(
        stream: &BuildStream,
        slots: &dyn Slots,
        metric: Metric,
        placement: &LoadOptions,
        stage: Stage<'_>,
    ) -> Result<Self> {
        let len = slots.len();
        let row_type = slots.row_type();
        let home = placement.row_home()?;
        let stride = row_stride(row_type, metric);
        // The large arrays come first, so that an index that cannot fit is refused before its file is read.
        let rows = match home {
            RowHome::Device => RowStore::Device(SlotArray::new(stream, len, stride)?),
            _ => RowStore::Unmapped(HostRows::Whole(Rows::none(row_type)).into()),
        };
        let mut index = Self::new(stream, rows, len, row_type, metric, home)?;
        let reading = if home == RowHome::Disk { 0.05 } else { 0.7 };
        match home {
            RowHome::Device => stream.upload_from(
                index.descriptor.rows.data,
                stride,
                len,
                row_type.bytes(),
                |first, to| {
                    stage
                        .part(0.0, reading)
                        .report_count(first, len)
                        .and_then(|()| slots.read_rows(first, to))
                },
            )?,
            _ => index
                .set_rows(RowStore::Unmapped(read_rows(slots, placement, stage.part(0.0, reading))?.into())),
        }
        let linked = reading + 0.1;
        stream.upload_from(
            index.descriptor.edges.home,
            size_of::<List>(),
            len,
            size_of::<List>(),
            |first, to| {
                stage.part(reading, linked).report_count(first, len)?;
                slots.read_edges(first, cast_slice_mut(to))
            },
        )?;

        index.catalog = slots.catalog().clone();
        index.catalog.detach()?;
        index.device_catalog.upload(stream, &index.catalog)?;
        index.entries = slots.entries().into();
        index.refit(stream, stage.part(linked, 1.0))?;
        Ok(index)
    }

    /// Fits the codes to the live rows, and derives all that follows from them.
    pub fn refit(&mut self, stream: &BuildStream, stage: Stage<'_>) -> Result<()> {
        (self.axes, self.precision, self.longest_tail) = (None, Precision::Floats, 1.0);
        (self.derived, self.hubs) = (Derived::default(), Hubs::default());
        self.descriptor =
            Descriptor { projection: Projection::default(), most_shift: 0.0, ..self.descriptor };
        self.describe();
        let catalog = self.catalog.clone();
        let id_of = |slot: u32| catalog.is_live(slot).then(|| catalog.ids.get(slot));
        self.fit_coding(stream, catalog.live(), id_of, stage.part(0.0, 0.4))?;
        let notes = self.complete(stream, self.entries.to_vec(), stage.part(0.4, 1.0))?;
        self.survey_all(stream, &notes)
    }
}
