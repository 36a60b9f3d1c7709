//! One immutable snapshot on a GPU: what searches read, and what writes and saves need beside it.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::build::{Footprint, Spool};
use super::host_copy::{HostCopy, Patch};
use super::runtime::{BuildStream, DeviceBuffer, Gpu};
use super::search::Searcher;
use super::storage::{DeviceIndex, EdgeLists, Incoming, Precision};
use crate::graph::{EdgePool, Slots, Stored};
use crate::rows::DiskRows;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{BuildOptions, LoadOptions, Metric, Result, RowHome, RowType, Rows, Stage};
use crate::util::sync::Mutex;

pub(crate) struct CudaIndex {
    pub searcher: Arc<Searcher>,
    host_copy: Option<HostCopy>,
    /// Each write passes them on, so that an old snapshot keeps none. Searches never take this lock.
    edge_pool: Mutex<EdgePool<DeviceBuffer>>,
}

/// The most device memory that a build takes, unless its data needs float codes.
pub(crate) fn peak_build_bytes(rows: usize, row_type: RowType) -> usize {
    Footprint { rows, row_type, metric: Metric::SquaredL2, home: RowHome::Device }
        .most_build(Precision::Bytes)
}

impl CudaIndex {
    pub fn build(
        spool: Spool,
        ids: Option<&[u64]>,
        options: &BuildOptions,
        stage: Stage<'_>,
    ) -> Result<Self> {
        check_room(&[spool.len() * BOOKKEEPING], "the build")?;
        let gpu = spool.gpu.clone();
        let advise = spool.adviser(spool.len());
        Self::make(&gpu, &options.placement, |stream| {
            spool.into_index(stream)?.build(stream, ids, options, stage)
        })
        .map_err(advise)
    }

    pub fn upload(
        gpu: Arc<Gpu>,
        slots: &dyn Slots,
        metric: Metric,
        placement: &LoadOptions,
        stage: Stage<'_>,
    ) -> Result<Self> {
        let footprint =
            Footprint { rows: slots.len(), row_type: slots.row_type(), metric, home: placement.row_home()? };
        Self::make(&gpu, placement, |stream| DeviceIndex::upload(stream, slots, metric, placement, stage))
            .map_err(|error| footprint.advise(error, gpu.limits().memory))
    }

    fn make(
        gpu: &Arc<Gpu>,
        placement: &LoadOptions,
        make: impl FnOnce(&BuildStream) -> Result<DeviceIndex>,
    ) -> Result<Self> {
        let searcher = {
            let stream = BuildStream::begin(gpu)?;
            Searcher::new(gpu, &stream, make(&stream)?)?
        };
        let copy = || Stored::read(&searcher, placement, Stage::unwatched()).map(HostCopy::new);
        let host_copy = placement.keep_host_copy.then(copy).transpose()?;
        Ok(Self { searcher: searcher.into(), host_copy, edge_pool: Mutex::default() })
    }

    /// As `Store::append`.
    pub fn append(&self, ids: &[u64], rows: Incoming<'_>, stage: Stage<'_>) -> Result<Self> {
        let stream = BuildStream::begin(&self.searcher.gpu)?;
        let mut edge_pool = std::mem::take(&mut *self.edge_pool.lock());
        let (device, changed) = self.searcher.device.append(&stream, &mut edge_pool, ids, rows, stage)?;
        self.searcher.device.retire(&mut edge_pool, &device, &changed);
        let patched = |copy: &HostCopy| {
            let lists = EdgeLists::download(&stream, &device, changed)?;
            let rows = rows.on_host(&stream, device.row_type, Rows::copy_of)?;
            Ok(copy.with(Patch { rows, ids: ids.to_vec(), lists }, device.entries.clone()))
        };
        let host_copy = self.host_copy.as_ref().map(patched).transpose()?;
        let searcher = Searcher::new(&self.searcher.gpu, &stream, device)?.into();
        Ok(Self { searcher, host_copy, edge_pool: Mutex::new(edge_pool) })
    }

    /// A host copy needs no driver call, so it can be read after a fault too.
    pub fn slots(&self) -> &dyn Slots {
        self.host_copy.as_ref().map_or(&*self.searcher, |copy| copy)
    }

    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        self.searcher.device.fetch(&BuildStream::begin(&self.searcher.gpu)?, slots, rows)
    }

    /// About how many appended rows need other codes than the index has.
    pub fn coarse_rows(&self) -> usize {
        self.searcher.device.scorer().code_bits().map_or(0, |_| self.searcher.device.coarse_rows)
    }

    pub fn has_room_to_build(&self, rows: usize) -> Result<bool> {
        let device = &self.searcher.device;
        // With rows off the device, the codes are most of a build, and short ones are likely to suit them again.
        let needed = match device.axes.as_ref().filter(|_| device.home != RowHome::Device) {
            Some(axes) => Footprint::like(device, rows).least_index() + rows * axes.code.bytes,
            None => Footprint::like(device, rows).most_build(device.precision),
        };
        Ok(self.searcher.gpu.free_bytes()? >= needed)
    }
}

/// Each read has a stream of its own, so that another GPU's may be at work around it.
impl Slots for Searcher {
    fn len(&self) -> usize {
        self.device.len()
    }

    fn row_type(&self) -> RowType {
        self.device.row_type
    }

    fn ids(&self) -> Result<Vec<u64>> {
        self.device.ids(&BuildStream::begin(&self.gpu)?)
    }

    fn entries(&self) -> Vec<u32> {
        self.device.entries.to_vec()
    }

    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        self.device.read_rows(&BuildStream::begin(&self.gpu)?, first, to)
    }

    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()> {
        BuildStream::begin(&self.gpu)?
            .download(self.device.edge_rows().slice(first, 0).data, cast_slice_mut(to))
    }

    fn rows_on_disk(&self) -> Result<Option<DiskRows>> {
        Ok(self.device.disk_rows().cloned())
    }
}
