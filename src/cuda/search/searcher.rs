//! One immutable snapshot on a GPU, with what its searches share.

use std::sync::Arc;

use super::combiner::{Combiner, Pace};
use super::descriptor::LazyDescriptor;
use super::pinned_batch::PinnedBatch;
use super::pointers::DeviceQueries;
use super::workspaces::{WorkspaceLease, Workspaces};
use crate::cuda::pipeline::{DeviceFilter, Pipeline, Reads};
use crate::cuda::runtime::{BuildStream, Gpu, Operation, StreamRef};
use crate::cuda::storage::DeviceIndex;
use crate::search::{Request, Selection};
use crate::types::{Backend, ElementType, Error, Result};

/// Dropping it waits for every search of it.
pub(crate) struct Searcher {
    pub gpu: Arc<Gpu>,
    pub descriptor: LazyDescriptor,
    pub combiner: Combiner<PinnedBatch>,
    workspaces: Workspaces,
    pub device: DeviceIndex,
}

impl Searcher {
    /// Waits for `stream`, which has made `device`. From then on, any stream may read it.
    pub fn new(gpu: &Arc<Gpu>, stream: &BuildStream<'_>, device: DeviceIndex) -> Result<Self> {
        let descriptor = LazyDescriptor::new(&gpu.context, bytemuck::bytes_of(&device.descriptor))?;
        stream.finish()?;
        Ok(Self {
            gpu: gpu.clone(),
            descriptor,
            combiner: Combiner::new(Pace::default()),
            workspaces: Workspaces::new(),
            device,
        })
    }

    pub fn backend(&self) -> Backend {
        Backend::Cuda(self.gpu.context.ordinal)
    }

    /// An empty batch is planned as one query, and must not be launched.
    pub fn plan(
        &self,
        kind: &'static str,
        request: &Request,
        filter: DeviceFilter,
        queries: usize,
        element: ElementType,
        reads: Reads,
    ) -> (Pipeline, Operation) {
        let pipeline = Pipeline::new(&self.device, request, filter, queries.max(1), element, reads);
        let operation = Operation::Search { kind, queries, k: request.k, plan: pipeline.plan() };
        (pipeline, operation)
    }

    /// The same, for a search whose answers stay on the device. It holds for as long as `selection` lives.
    pub fn plan_on_device(
        &self,
        kind: &'static str,
        request: &Request,
        selection: Option<&Selection>,
        queries: DeviceQueries,
    ) -> Result<(Pipeline, Operation)> {
        if self.device.disk_rows().is_some() {
            let message =
                format!("an index with rows_on_disk takes no {kind} search: search from host memory");
            return Err(Error::invalid(message));
        }
        let filter = self.filter(selection)?;
        let (pipeline, operation) =
            self.plan(kind, request, filter, queries.len, queries.element, Reads::Few);
        Ok((pipeline.with_any_scan(&self.device), operation))
    }

    /// Makes `stream` ready to search. Returns its workspace, with `bytes` of scratch, and the descriptor.
    pub fn admit<'a>(
        &'a self,
        stream: StreamRef<'a>,
        id: u64,
        bytes: usize,
    ) -> Result<(WorkspaceLease<'a>, u64)> {
        // The lease comes first, so that its event also follows a set-up that fails half way.
        let mut lease = self.workspaces.lease(&self.gpu.pool, stream, id, bytes)?;
        let descriptor = self.descriptor.get_or_set_up(&self.gpu.pool, stream)?;
        lease.follow(descriptor)?;
        Ok((lease, descriptor.address()))
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        if self.gpu.context.usable().is_ok() {
            // Nothing that searches read is freed before they have all ended.
            self.workspaces.clear();
            self.descriptor.clear();
            self.gpu.release_orphans();
            self.gpu.pool.trim_fully();
        }
    }
}
