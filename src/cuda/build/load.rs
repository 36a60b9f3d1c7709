//! Copies a finished index to the device, a chunk at a time, and derives its codes.

use bytemuck::cast_slice_mut;

use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, RowBuffer, RowStore, row_stride};
use crate::graph::{List, Slots, read_rows};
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
            RowHome::Device => RowStore::Device(RowBuffer::Plain(stream.alloc(len * stride)?).into()),
            _ => RowStore::Unmapped(HostRows::Whole(Rows::none(row_type)).into()),
        };
        let mut index = Self::new(stream, rows, len, row_type, metric, home)?;
        let [reading, fitting, coding] = match home {
            RowHome::Disk => [0.05, 0.5, 0.99],
            _ => [0.7, 0.87, 0.99],
        };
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
            index.descriptor.edges,
            size_of::<List>(),
            len,
            size_of::<List>(),
            |first, to| {
                stage.part(reading, linked).report_count(first, len)?;
                slots.read_edges(first, cast_slice_mut(to))
            },
        )?;

        let ids = slots.ids()?;
        index.fit_coding(stream, Some(&ids), stage.part(linked, fitting))?;
        let notes = index.complete(stream, &ids, slots.entries(), stage.part(fitting, coding))?;
        index.survey(stream, &notes).map(|()| index)
    }
}
