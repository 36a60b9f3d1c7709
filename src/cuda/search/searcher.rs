//! One immutable snapshot on a GPU, with what its searches share.

use std::sync::Arc;

use super::workspaces::{WorkspaceLease, Workspaces};
use crate::cuda::pipeline::{DeviceFilter, Pipeline, Reads};
use crate::cuda::runtime::{Gpu, Operation, StreamRef};
use crate::cuda::storage::DeviceIndex;
use crate::search::{Extent, Request};
use crate::types::{Backend, ElementType, Plan, Result};

#[derive(Clone)]
pub(crate) struct Searcher {
    /// Dropped first. A search that is still queued has its own hold on it.
    pub device: Arc<DeviceIndex>,
    pub lineage: Arc<Lineage>,
    pub gpu: Arc<Gpu>,
}

/// What the snapshots since a build or a load share. Dropping it waits for every search of them.
pub(crate) struct Lineage {
    workspaces: Workspaces,
    gpu: Arc<Gpu>,
}

impl Searcher {
    /// `device` is published.
    pub fn new(gpu: &Arc<Gpu>, device: DeviceIndex) -> Self {
        let lineage = Lineage { workspaces: Workspaces::new(), gpu: gpu.clone() };
        Self { device: device.into(), lineage: lineage.into(), gpu: gpu.clone() }
    }

    pub fn followed_by(&self, device: DeviceIndex) -> Self {
        Self { device: device.into(), lineage: self.lineage.clone(), gpu: self.gpu.clone() }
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

    /// How a selection of that `extent` is searched, in a batch of any size.
    pub fn plan_of(&self, request: &Request, extent: Extent, element: ElementType) -> Plan {
        Pipeline::new(&self.device, request, DeviceFilter::of(&self.device, extent), 1, element, Reads::Few)
            .plan()
    }

    /// The workspace of `stream`, with `bytes` of scratch.
    pub fn lease<'a>(&'a self, stream: StreamRef<'a>, id: u64, bytes: usize) -> Result<WorkspaceLease<'a>> {
        self.lineage.workspaces.lease(&self.gpu, stream, id, bytes)
    }

    /// Otherwise a stream that has gone idle would keep the snapshot of its last search.
    pub fn let_go_of_ended_searches(&self) -> Result<()> {
        self.lineage.workspaces.let_go().map(|()| self.gpu.release_orphans())
    }
}

impl Drop for Lineage {
    fn drop(&mut self) {
        if self.gpu.context.usable().is_ok() {
            self.workspaces.clear();
            self.gpu.release_orphans();
            self.gpu.pool.trim_fully();
        }
    }
}
