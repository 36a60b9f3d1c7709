//! Where a GPU index keeps its full rows, and rows that are on their way there.

use std::sync::Arc;

use super::scorer::Scorer;
use super::slot_array::SlotArray;
use crate::cuda::kernels::{CopyColumns, DeviceRows, LINE};
use crate::cuda::runtime::{BuildStream, PinnedRows};
use crate::rows::HostRows;
use crate::types::{Metric, Result, RowType, Rows, Vectors};

#[derive(Clone)]
pub(crate) enum RowStore {
    Device(SlotArray),
    Pinned(Arc<PinnedRows>),
    /// Where no kernel can read them: on disk, or in host memory until a build or a load pins them.
    Unmapped(Arc<HostRows>),
}

/// Rows that are their own codes are padded to half lines, and others for 16-byte loads.
pub(crate) fn row_stride(row_type: RowType, metric: Metric) -> usize {
    let unit = if Scorer::reads_raw_rows(row_type.element, metric) { LINE / 2 } else { 16 };
    row_type.bytes().next_multiple_of(unit)
}

/// Valid rows of an index's type, on their way into it.
#[derive(Clone, Copy)]
pub(crate) enum Incoming<'a> {
    Host(Vectors<'a>),
    /// Padded as the index's are.
    Device(DeviceRows),
}

impl Incoming<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(rows) => rows.len(),
            Self::Device(rows) => rows.count as usize,
        }
    }

    pub fn slice(self, first: usize, count: usize) -> Self {
        match self {
            Self::Host(rows) => Self::Host(rows.slice(first..first + count)),
            Self::Device(rows) => Self::Device(rows.slice(first, count)),
        }
    }

    pub fn copy_to(&self, stream: &BuildStream, to: DeviceRows) -> Result<()> {
        match self {
            Self::Host(rows) => {
                stream.upload_rows(to.data, to.stride as usize, rows.bytes(), rows.row_bytes())
            }
            Self::Device(rows) => {
                stream.launch(&CopyColumns::rows(rows.data, to.data, to.stride, self.len()).launch())
            }
        }
    }

    /// Gives `work` the rows in host memory.
    pub fn on_host<T>(
        &self,
        stream: &BuildStream,
        row_type: RowType,
        work: impl FnOnce(Vectors<'_>) -> Result<T>,
    ) -> Result<T> {
        let from = match self {
            Self::Host(rows) => return work(*rows),
            Self::Device(rows) => rows,
        };
        let mut rows = Rows::zeroed(self.len(), row_type)?;
        stream.download_rows(from.data, from.stride as usize, rows.bytes_mut(), row_type.bytes())?;
        work(rows.view())
    }
}
