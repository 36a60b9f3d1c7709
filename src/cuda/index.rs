//! One immutable snapshot on a GPU: what searches read, and what writes and saves need beside it.

use std::sync::Arc;

use super::host_copy::{HostCopy, Patch};
use super::runtime::{BuildStream, DeviceBuffer, Gpu};
use super::search::Searcher;
use super::storage::{DeviceIndex, EdgeLists};
use crate::graph::{Contents, EdgePool, Settings};
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{BuildOptions, LoadOptions, Result, Rows, Vectors};
use crate::util::sync::Mutex;

pub(crate) struct CudaIndex {
    pub searcher: Arc<Searcher>,
    host_copy: Option<HostCopy>,
    /// Each write passes them on, so that an old snapshot keeps none. Searches never take this lock.
    edge_pool: Mutex<EdgePool<DeviceBuffer>>,
}

impl CudaIndex {
    pub fn build(
        gpu: Arc<Gpu>,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<Self> {
        check_room(&[rows.len() * BOOKKEEPING], "the build")?;
        let stream = BuildStream::begin(&gpu)?;
        Self::built(&gpu, &stream, DeviceIndex::build(&stream, ids, rows, options)?, options)
    }

    /// As `Store::rebuild`, for rows that are on the device.
    pub fn rebuild(
        &self,
        kept: &[u32],
        ids: &[u64],
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<Self> {
        let stream = BuildStream::begin(&self.searcher.gpu)?;
        Self::built(
            &self.searcher.gpu,
            &stream,
            self.searcher.device.rebuild(&stream, kept, ids, rows, options)?,
            options,
        )
    }

    fn built(
        gpu: &Arc<Gpu>,
        stream: &BuildStream<'_>,
        device: DeviceIndex,
        options: &BuildOptions,
    ) -> Result<Self> {
        let contents = options.placement.keep_host_copy.then(|| device.download(stream)).transpose()?;
        Self::new(gpu, stream, device, contents.map(|contents| HostCopy::new(contents.into())))
    }

    pub fn upload(
        gpu: Arc<Gpu>,
        contents: Arc<Contents>,
        settings: &Settings,
        options: &LoadOptions,
    ) -> Result<Self> {
        let stream = BuildStream::begin(&gpu)?;
        let device = DeviceIndex::upload(&stream, &contents, settings, options.rows_on_host)?;
        Self::new(&gpu, &stream, device, options.keep_host_copy.then(|| HostCopy::new(contents)))
    }

    /// As `Store::append`.
    pub fn append(&self, ids: &[u64], rows: Vectors<'_>) -> Result<Self> {
        let stream = BuildStream::begin(&self.searcher.gpu)?;
        let mut edge_pool = std::mem::take(&mut *self.edge_pool.lock());
        let (device, changed) = self.searcher.device.append(&stream, &mut edge_pool, ids, rows)?;
        self.searcher.device.retire(&mut edge_pool, &device, &changed);
        let patched = |copy: &HostCopy| {
            let lists = EdgeLists::download(&stream, &device, changed)?;
            let rows = Rows::copy_of(rows)?;
            Ok(copy.with(Patch { rows, ids: ids.to_vec(), lists }))
        };
        let host_copy = self.host_copy.as_ref().map(patched).transpose()?;
        let next = Self::new(&self.searcher.gpu, &stream, device, host_copy)?;
        *next.edge_pool.lock() = edge_pool;
        Ok(next)
    }

    fn new(
        gpu: &Arc<Gpu>,
        stream: &BuildStream<'_>,
        device: DeviceIndex,
        host_copy: Option<HostCopy>,
    ) -> Result<Self> {
        let searcher = Searcher::new(gpu, stream, device)?.into();
        Ok(Self { searcher, host_copy, edge_pool: Mutex::default() })
    }

    /// A host copy needs no driver call, so it is there after a fault too.
    pub fn contents(&self) -> Result<Arc<Contents>> {
        match &self.host_copy {
            Some(copy) => copy.contents(self.searcher.device.entries()),
            None => self.searcher.device.download(&BuildStream::begin(&self.searcher.gpu)?).map(Arc::new),
        }
    }

    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        self.searcher.device.fetch(&BuildStream::begin(&self.searcher.gpu)?, slots, rows)
    }

    pub fn ids(&self) -> Result<Vec<u64>> {
        self.searcher.device.ids(&BuildStream::begin(&self.searcher.gpu)?)
    }

    /// About how many appended rows need wider codes than the index has.
    pub fn coarse_rows(&self) -> usize {
        self.searcher.device.scorer().code_bits().map_or(0, |_| self.searcher.device.coarse_rows)
    }

    pub fn has_room_to_build(&self, rows: usize) -> Result<bool> {
        Ok(self.searcher.gpu.free_bytes()? >= self.searcher.device.bytes_to_build(rows))
    }
}
