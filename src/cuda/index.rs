//! One immutable snapshot on a GPU, and what its searches share.

use std::sync::Arc;

use super::combiner::{Combiner, Pace};
use super::compute::{Lists, Pipeline, Resident, Sieve};
use super::descriptor::LazyDescriptor;
use super::flight::Operation;
use super::gpu::Gpu;
use super::host_copy::{HostCopy, Patch};
use super::lanes::{Lanes, Lease};
use super::mailbox::Mailbox;
use super::memory::DeviceBuffer;
use super::pointers::DeviceQueries;
use super::stream::StreamRef;
use super::work::Work;
use crate::contents::{Contents, Settings};
use crate::device::Backend;
use crate::error::Result;
use crate::options::{BuildOptions, LoadOptions};
use crate::plan::Request;
use crate::selection::Selection;
use crate::spares::Spares;
use crate::sync::Mutex;
use crate::vectors::{ElementType, Rows, Vectors};

pub(crate) struct CudaIndex {
    pub(super) gpu: Arc<Gpu>,
    pub(super) descriptor: LazyDescriptor,
    pub(super) rows: usize,
    pub(super) combiner: Combiner<Mailbox>,
    lanes: Lanes,
    resident: Resident,
    host_copy: Option<HostCopy>,
    /// Each write passes them on, so that an old snapshot keeps none. Searches never take this lock.
    spares: Mutex<Spares<DeviceBuffer>>,
}

impl CudaIndex {
    /// Also gives the default effort.
    pub fn build(
        gpu: Arc<Gpu>,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        let work = gpu.work()?;
        Self::built(&gpu, &work, Resident::build(&work, ids, rows, options)?, options)
    }

    /// As [`Store::rebuild`](crate::store::Store::rebuild), for rows that are on the device.
    pub fn rebuild(
        &self,
        kept: &[u32],
        ids: &[u64],
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        let work = self.gpu.work()?;
        Self::built(&self.gpu, &work, self.resident.rebuild(&work, kept, ids, rows, options)?, options)
    }

    fn built(
        gpu: &Arc<Gpu>,
        work: &Work<'_>,
        (resident, effort): (Resident, f32),
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        let contents = options.placement.keep_host_copy.then(|| resident.download(work)).transpose()?;
        Ok((Self::new(gpu, work, resident, contents.map(|contents| HostCopy::new(contents.into())))?, effort))
    }

    pub fn upload(
        gpu: Arc<Gpu>,
        contents: Arc<Contents>,
        settings: &Settings,
        options: &LoadOptions,
    ) -> Result<Self> {
        let work = gpu.work()?;
        let resident = Resident::upload(&work, &contents, settings, options.rows_on_host)?;
        Self::new(&gpu, &work, resident, options.keep_host_copy.then(|| HostCopy::new(contents)))
    }

    /// As [`Store::append`](crate::store::Store::append).
    pub fn append(&self, ids: &[u64], rows: Vectors<'_>) -> Result<Self> {
        let work = self.gpu.work()?;
        let mut spares = std::mem::take(&mut *self.spares.lock());
        let (resident, changed) = self.resident.append(&work, &mut spares, ids, rows)?;
        self.resident.retire(&mut spares, &resident, &changed);
        let patched = |copy: &HostCopy| {
            let lists = Lists::download(&work, &resident, changed)?;
            let rows = Rows::copy_of(rows);
            Ok(copy.with(Patch { rows, ids: ids.to_vec(), lists }))
        };
        let host_copy = self.host_copy.as_ref().map(patched).transpose()?;
        let next = Self::new(&self.gpu, &work, resident, host_copy)?;
        *next.spares.lock() = spares;
        Ok(next)
    }

    fn new(gpu: &Arc<Gpu>, work: &Work<'_>, resident: Resident, host_copy: Option<HostCopy>) -> Result<Self> {
        let descriptor = LazyDescriptor::new(&gpu.context, bytemuck::bytes_of(&resident.descriptor()))?;
        // From here on, any stream may read the rows.
        work.finish()?;
        let combiner = Combiner::new(Pace::default());
        let lanes = Lanes::new();
        let spares = Mutex::default();
        Ok(Self {
            gpu: gpu.clone(),
            descriptor,
            rows: resident.len(),
            combiner,
            lanes,
            resident,
            host_copy,
            spares,
        })
    }

    /// A host copy needs no driver call, so it is there after a fault too.
    pub fn contents(&self) -> Result<Arc<Contents>> {
        match &self.host_copy {
            Some(copy) => Ok(copy.contents(self.resident.entries())),
            None => self.resident.download(&self.gpu.work()?).map(Arc::new),
        }
    }

    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        self.resident.fetch(&self.gpu.work()?, slots, rows)
    }

    pub fn ids(&self) -> Result<Vec<u64>> {
        self.resident.ids(&self.gpu.work()?)
    }

    /// Whether so many added rows are beyond the index's codes that it should be rebuilt.
    pub fn is_coded_too_coarsely(&self) -> bool {
        self.resident.is_coded_too_coarsely()
    }

    pub fn has_room_to_build(&self, rows: usize) -> Result<bool> {
        Ok(self.gpu.free_bytes()? >= self.resident.bytes_to_build(rows))
    }

    #[cfg(all(test, not(loom)))]
    pub(super) fn edges_address(&self) -> u64 {
        self.resident.edges.address()
    }

    pub fn gpu(&self) -> Arc<Gpu> {
        self.gpu.clone()
    }

    pub fn backend(&self) -> Backend {
        Backend::Cuda(self.gpu.context.ordinal)
    }

    /// An empty batch is planned as one query, and must not be launched.
    pub(super) fn plan(
        &self,
        kind: &'static str,
        request: &Request,
        sieve: Sieve,
        queries: usize,
        element: ElementType,
    ) -> (Pipeline, Operation) {
        let pipeline = Pipeline::new(&self.resident, request, sieve, queries.max(1), element);
        let operation = Operation::Search { kind, queries, k: request.k, plan: pipeline.plan() };
        (pipeline, operation)
    }

    /// The same, for a search whose answers stay on the device. It holds for as long as `among` lives.
    pub(super) fn plan_on_device(
        &self,
        kind: &'static str,
        request: &Request,
        among: Option<&Selection>,
        queries: DeviceQueries,
    ) -> Result<(Pipeline, Operation)> {
        let (pipeline, operation) =
            self.plan(kind, request, self.sieve(among)?, queries.len, queries.element);
        Ok((pipeline.settle(&self.resident), operation))
    }

    /// Makes `stream` ready to search. Returns its lane, with `bytes` of scratch, and the descriptor.
    pub(super) fn admit<'a>(
        &'a self,
        stream: StreamRef<'a>,
        id: u64,
        bytes: usize,
    ) -> Result<(Lease<'a>, u64)> {
        // The lease comes first, so that its event also follows a set-up that fails half way.
        let mut lease = self.lanes.lease(&self.gpu.pool, stream, id, bytes)?;
        let descriptor = self.descriptor.get_or_set_up(&self.gpu.pool, stream)?;
        lease.follow(descriptor)?;
        Ok((lease, descriptor.address()))
    }
}

impl Drop for CudaIndex {
    fn drop(&mut self) {
        if self.gpu.context.usable().is_ok() {
            // Nothing that searches read is freed before they have all ended.
            self.lanes.clear();
            self.descriptor.clear();
            self.gpu.release_orphans();
            self.gpu.pool.trim();
        }
    }
}
