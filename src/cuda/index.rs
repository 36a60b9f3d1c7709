//! One immutable snapshot on a GPU, and what its searches share.

use std::sync::Arc;

use super::combiner::{Combiner, Pace};
use super::compute::{Pipeline, Resident};
use super::descriptor::LazyDescriptor;
use super::flight::Operation;
use super::gpu::Gpu;
use super::lanes::{Lanes, Lease};
use super::stream::StreamRef;
use super::work::Work;
use crate::contents::{Contents, Settings};
use crate::device::Backend;
use crate::error::Result;
use crate::options::{BuildOptions, LoadOptions};
use crate::plan::Request;
use crate::vectors::{ElementType, Vectors};

pub(crate) struct CudaIndex {
    pub(super) gpu: Arc<Gpu>,
    pub(super) descriptor: LazyDescriptor,
    pub(super) rows: usize,
    pub(super) combiner: Combiner,
    lanes: Lanes,
    resident: Resident,
    host_copy: Option<Arc<Contents>>,
}

impl CudaIndex {
    pub fn build(
        gpu: Arc<Gpu>,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        let work = gpu.work()?;
        let resident = Resident::build(&work, ids, rows, options)?;
        let host_copy = options.placement.keep_host_copy.then(|| resident.download(&work)).transpose()?;
        Ok((Self::new(&gpu, &work, resident, rows.len(), host_copy.map(Arc::new))?, 1.0))
    }

    pub fn upload(
        gpu: Arc<Gpu>,
        contents: Arc<Contents>,
        settings: &Settings,
        options: &LoadOptions,
    ) -> Result<Self> {
        let work = gpu.work()?;
        let resident = Resident::upload(&work, &contents, settings, options.rows_on_host)?;
        Self::new(&gpu, &work, resident, contents.ids.len(), options.keep_host_copy.then_some(contents))
    }

    fn new(
        gpu: &Arc<Gpu>,
        work: &Work<'_>,
        resident: Resident,
        rows: usize,
        host_copy: Option<Arc<Contents>>,
    ) -> Result<Self> {
        let descriptor = LazyDescriptor::new(&gpu.context, bytemuck::bytes_of(&resident.descriptor()))?;
        // From here on, any stream may read the rows.
        work.finish()?;
        let (combiner, lanes) = (Combiner::new(Pace::default()), Lanes::new());
        Ok(Self { gpu: gpu.clone(), descriptor, rows, combiner, lanes, resident, host_copy })
    }

    /// A host copy needs no driver call, so it is there after a fault too.
    pub fn contents(&self) -> Result<Arc<Contents>> {
        match &self.host_copy {
            Some(contents) => Ok(contents.clone()),
            None => self.resident.download(&self.gpu.work()?).map(Arc::new),
        }
    }

    pub fn gpu(&self) -> Arc<Gpu> {
        self.gpu.clone()
    }

    pub fn append(&self, _ids: &[u64], _rows: Vectors<'_>) -> Result<Self> {
        Err(unready())
    }

    pub fn fetch(&self, _slots: &[u32], _rows: &mut [u8]) -> Result<()> {
        Err(unready())
    }

    pub fn ids(&self) -> Result<Vec<u64>> {
        Err(unready())
    }

    pub fn is_coded_too_coarsely(&self) -> bool {
        false
    }

    pub fn has_room_to_build(&self, _rows: usize) -> Result<bool> {
        Err(unready())
    }

    pub fn upload_selection(&self, _among: &crate::selection::Selection) -> Result<()> {
        Err(unready())
    }

    pub fn scan_lists(
        &self,
        _queries: Vectors<'_>,
        _k: usize,
        _lists: &[(usize, &[u32])],
    ) -> Result<crate::Neighbors> {
        Err(unready())
    }

    pub fn backend(&self) -> Backend {
        Backend::Cuda(self.gpu.context.ordinal)
    }

    /// An empty batch is planned as one query, and must not be launched.
    pub(super) fn plan(
        &self,
        kind: &'static str,
        request: &Request,
        queries: usize,
        element: ElementType,
    ) -> (Pipeline, Operation) {
        let pipeline = Pipeline::new(&self.resident, request, queries.max(1), element);
        let operation = Operation::Search { kind, queries, k: request.k, plan: pipeline.plan() };
        (pipeline, operation)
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

fn unready() -> crate::Error {
    crate::Error::invalid("the CUDA back end takes no filters or writes yet")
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
