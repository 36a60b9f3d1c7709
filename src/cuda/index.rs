//! One immutable snapshot on a GPU: what searches read, and what writes and saves need beside it.

use std::path::Path;
use std::sync::Arc;

use super::build::{Footprint, Spool};
use super::runtime::{BuildStream, Gpu, Priority};
use super::search::Searcher;
use super::storage::{DeviceIndex, Precision};
use crate::graph::{Catalog, Labels, List, Slots, Stored};
use crate::rows::DiskRows;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{BuildOptions, LoadOptions, Metric, Result, RowHome, RowType, Stage};
use crate::util::Life;

pub(crate) struct CudaIndex {
    /// Dropped first, so that the snapshot's life covers it.
    pub host_copy: Option<Stored>,
    pub searcher: Searcher,
}

/// The most device memory that a build takes, unless its data needs float codes.
pub(crate) fn peak_build_bytes(rows: usize, row_type: RowType) -> usize {
    Footprint { rows, row_type, metric: Metric::SquaredL2, home: RowHome::Device }
        .most_build(Precision::Bytes)
}

impl CudaIndex {
    pub fn build(
        spool: Spool,
        labels: Labels<'_>,
        options: &BuildOptions,
        life: Life,
        stage: Stage<'_>,
    ) -> Result<Self> {
        check_room(&[spool.len() * BOOKKEEPING], "the build")?;
        let gpu = spool.gpu.clone();
        let advise = spool.adviser(spool.len());
        Self::make(&gpu, &options.placement, life, |stream| {
            spool.into_index(stream)?.build(stream, labels, options, stage)
        })
        .map_err(advise)
    }

    pub fn upload(
        gpu: Arc<Gpu>,
        slots: &dyn Slots,
        metric: Metric,
        placement: &LoadOptions,
        life: Life,
        stage: Stage<'_>,
    ) -> Result<Self> {
        let footprint =
            Footprint { rows: slots.len(), row_type: slots.row_type(), metric, home: placement.row_home()? };
        Self::make(&gpu, placement, life, |stream| {
            DeviceIndex::upload(stream, slots, metric, placement, stage)
        })
        .map_err(|error| footprint.advise(error, gpu.limits().memory))
    }

    fn make(
        gpu: &Arc<Gpu>,
        placement: &LoadOptions,
        life: Life,
        make: impl FnOnce(&BuildStream) -> Result<DeviceIndex>,
    ) -> Result<Self> {
        let searcher = {
            let stream = BuildStream::begin(gpu)?;
            gpu.pool.trim();
            let mut device = make(&stream)?;
            device.life = Some(life.into());
            device.publish(&stream)?;
            Searcher::new(gpu, device)
        };
        let host_copy = placement.keep_host_copy.then(|| Stored::mirror(&searcher, placement)).transpose()?;
        Ok(Self { host_copy, searcher })
    }

    /// A host copy needs no driver call, so it can be read after a fault too.
    pub fn slots(&self) -> &dyn Slots {
        self.host_copy.as_ref().map_or(&self.searcher, |copy| copy)
    }

    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        match &self.host_copy {
            Some(copy) => copy.rows.gather(slots, rows),
            None => self.searcher.device.fetch(&self.urgent_stream()?, slots, rows),
        }
    }

    /// `slots` rise.
    pub fn lists(&self, slots: &[u32]) -> Result<Vec<List>> {
        match &self.host_copy {
            Some(copy) => Ok(copy.edges.lists(slots)),
            None => Ok(self.searcher.device.edges.read(&self.urgent_stream()?, slots.to_vec())?.edges),
        }
    }

    fn urgent_stream(&self) -> Result<BuildStream<'_>> {
        BuildStream::beside_searches(&self.searcher.gpu, Priority::Raised)
    }

    pub fn has_room_to_build(&self, rows: usize) -> Result<bool> {
        let device = &self.searcher.device;
        // With rows off the device, the codes are most of a build, and short ones are likely to suit them again.
        let needed = match device.axes.as_ref().filter(|_| device.home != RowHome::Device) {
            Some(axes) => Footprint::like(device, rows).least_index() + rows * axes.code.bytes,
            None => Footprint::like(device, rows).most_build(device.precision),
        };
        self.searcher.gpu.pool.trim();
        Ok(self.searcher.gpu.free_bytes()? >= needed)
    }
}

/// Each read has a stream of its own, so that another GPU's may be at work around it.
impl Slots for Searcher {
    fn catalog(&self) -> &Catalog {
        &self.device.catalog
    }

    fn row_type(&self) -> RowType {
        self.device.row_type
    }

    fn entries(&self) -> Vec<u32> {
        self.device.entries.to_vec()
    }

    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        self.device.read_rows(&BuildStream::beside_searches(&self.gpu, Priority::Usual)?, first, to)
    }

    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()> {
        self.device.edges.read_from(&BuildStream::beside_searches(&self.gpu, Priority::Usual)?, first, to)
    }

    fn rows_on_disk(&self, _: Option<&Path>) -> Result<Option<DiskRows>> {
        self.device.disk_rows().map(DiskRows::copy).transpose()
    }
}
