//! Gets an index's full rows, wherever they are kept, to a kernel or to the host.

use std::ops::Range;
use std::sync::Arc;

use super::copy::gather;
use super::device_index::DeviceIndex;
use super::row_store::RowStore;
use crate::cuda::kernels::DeviceRows;
use crate::cuda::runtime::{BuildStream, PinnedRows};
use crate::distance::Geometry;
use crate::rows::{DiskRows, HostRows, prefetch};
use crate::types::{Result, RowHome, Rows, Vectors};

impl DeviceIndex {
    /// Takes the rows of a build or a load that are in host memory, or on disk.
    pub fn take_host_rows(&mut self) -> Option<HostRows> {
        let RowStore::Unmapped(rows) = &mut self.rows else { return None };
        let rows = Arc::get_mut(rows).expect("the rows are not shared yet");
        Some(std::mem::replace(rows, HostRows::Whole(Rows::none(rows.row_type()))))
    }

    /// Lets kernels read the rows of a build or a load, if their home is the host.
    pub fn pin_rows(&mut self, stream: &BuildStream) -> Result<()> {
        if self.home == RowHome::Host
            && let Some(HostRows::Whole(rows)) = self.take_host_rows()
        {
            let pinned =
                PinnedRows::new(stream.shared(), rows, self.descriptor.rows.stride as usize, self.len())?;
            self.set_rows(RowStore::Pinned(pinned.into()));
        }
        Ok(())
    }

    /// Whether the host reads rows here and there, since kernels cannot, or only slowly.
    pub fn has_far_rows(&self) -> bool {
        match self.rows {
            RowStore::Device(_) => false,
            RowStore::Pinned(_) => {
                self.len() * self.descriptor.rows.stride as usize > self.limits.near_host_bytes
            }
            RowStore::Unmapped(_) => true,
        }
    }

    pub fn disk_rows(&self) -> Option<&DiskRows> {
        match &self.rows {
            RowStore::Unmapped(rows) => rows.on_disk(),
            _ => None,
        }
    }

    /// Fills `to` with the rows from `first` on.
    pub fn read_rows(&self, stream: &BuildStream, first: usize, to: &mut [u8]) -> Result<()> {
        let RowStore::Device(_) = self.rows else {
            return self
                .catalog
                .read_around_vacant(first, to, self.row_type, |first, to| self.read_far_rows(first, to));
        };
        let rows = self.descriptor.rows.slice(first, 0);
        stream.download_rows(rows.data, rows.stride as usize, to, self.row_type.bytes())
    }

    /// Fills `to` with the rows in `slots`.
    pub fn fetch(&self, stream: &BuildStream, slots: &[u32], to: &mut [u8]) -> Result<()> {
        let RowStore::Device(_) = self.rows else { return self.fetch_far_rows(slots, to) };
        gather(stream, self.descriptor.rows, slots, to, self.row_type.bytes())
    }

    pub fn fetched(&self, stream: &BuildStream, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), self.row_type)?;
        self.fetch(stream, slots, rows.bytes_mut()).map(|()| rows)
    }

    /// The rows in `slots`, where a kernel reads them well: in place, or else copied to `room`.
    pub fn rows_near(&self, stream: &BuildStream, slots: Range<usize>, room: u64) -> Result<DeviceRows> {
        let rows = self.descriptor.rows.slice(slots.start, slots.len());
        if !self.has_far_rows() {
            return Ok(rows);
        }
        let read = |done, to: &mut [u8]| self.read_far_rows(slots.start + done, to);
        stream.upload_from(room, rows.stride as usize, slots.len(), self.row_type.bytes(), read)?;
        Ok(DeviceRows { data: room, ..rows })
    }

    /// Copies the far rows in `slots` to `room`.
    pub fn bring_near(&self, stream: &BuildStream, slots: &[u32], room: u64) -> Result<DeviceRows> {
        let rows = DeviceRows { data: room, count: slots.len() as u32, ..self.descriptor.rows };
        let width = self.row_type.bytes();
        stream.upload_from(room, rows.stride as usize, slots.len(), width, |done, to| {
            match &slots[done..][..to.len() / width] {
                run if run.windows(2).all(|pair| pair[0] + 1 == pair[1]) => {
                    self.read_far_rows(run[0] as usize, to)
                }
                slots => self.fetch_far_rows(slots, to),
            }
        })?;
        Ok(rows)
    }

    /// The distance from one query to a far row.
    pub fn far_distance(&self, query: Vectors<'_>, slot: usize) -> Result<f32> {
        let to = |row: Vectors<'_>| Geometry::for_search(self.metric).between(query, row) as f32;
        match &self.rows {
            RowStore::Pinned(pinned) => {
                Ok(to(self.row_type.view(&pinned.padded(slot..slot + 1)[..self.row_type.bytes()])))
            }
            RowStore::Unmapped(rows) => {
                let mut row = Rows::zeroed(1, self.row_type)?;
                rows.read(slot, row.bytes_mut()).map(|()| to(row.view()))
            }
            RowStore::Device(_) => unreachable!("rows on the device are never far"),
        }
    }

    pub fn prefetch_far_row(&self, slot: usize) {
        match &self.rows {
            RowStore::Pinned(pinned) => prefetch(pinned.padded(slot..slot + 1)),
            _ => self.disk_rows().iter().for_each(|rows| rows.prefetch(slot)),
        }
    }

    fn read_far_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        match &self.rows {
            RowStore::Pinned(pinned) => pinned.read(|row| first + row, to, self.row_type.bytes()),
            RowStore::Unmapped(rows) => rows.read(first, to)?,
            RowStore::Device(_) => unreachable!("rows on the device are never far"),
        }
        Ok(())
    }

    fn fetch_far_rows(&self, slots: &[u32], to: &mut [u8]) -> Result<()> {
        match &self.rows {
            RowStore::Pinned(pinned) => pinned.read(|row| slots[row] as usize, to, self.row_type.bytes()),
            RowStore::Unmapped(rows) => rows.gather(slots, to)?,
            RowStore::Device(_) => unreachable!("rows on the device are never far"),
        }
        Ok(())
    }
}
