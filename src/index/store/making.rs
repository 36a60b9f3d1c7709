//! Makes a store: from rows that are gathered, or from the slots of a file or another store.

use std::sync::Arc;

use super::reading::{Store, on_host};
use crate::cpu::CpuIndex;
use crate::cuda;
use crate::cuda::{CudaIndex, DeviceVectors, Gpu, Incoming};
use crate::graph::{Labels, Slots, Stored};
use crate::rows::{HostRows, in_valid_chunks};
use crate::types::{
    Backend, BuildOptions, Device, Error, LoadOptions, Metric, Result, RowType, Stage, Vectors,
};
use crate::util::Life;

/// Where a new store is to live.
#[derive(Clone)]
pub(crate) enum Target {
    Cpu,
    Cuda(Arc<Gpu>),
}

impl Target {
    pub fn open(device: Device) -> Result<Self> {
        Ok(cuda::select(device)?.map_or(Self::Cpu, Self::Cuda))
    }

    pub fn backend(&self) -> Backend {
        match self {
            Self::Cpu => Backend::Cpu,
            Self::Cuda(gpu) => Backend::Cuda(gpu.context.ordinal),
        }
    }

    pub fn spool(&self, row_type: RowType, options: &BuildOptions) -> Result<Spool> {
        Ok(match self {
            Self::Cpu => Spool::Cpu(HostRows::new(row_type, &options.placement)?),
            Self::Cuda(gpu) => Spool::Cuda(cuda::Spool::new(gpu.clone(), row_type, options)?),
        })
    }

    /// For rows that only pass through, on their way from a GPU into an index.
    pub fn spool_for_a_write(self, row_type: RowType, metric: Metric) -> Result<cuda::Spool> {
        match self {
            Self::Cpu => Err(not_on_a_gpu()),
            Self::Cuda(gpu) => cuda::Spool::for_a_write(gpu, row_type, metric),
        }
    }

    pub fn place(
        self,
        slots: &dyn Slots,
        metric: Metric,
        placement: &LoadOptions,
        life: Life,
        stage: Stage<'_>,
    ) -> Result<Store> {
        Ok(match self {
            Self::Cpu => {
                let read = if placement.rows_on_disk { 0.1 } else { 0.6 };
                let stored = Stored::read(slots, placement, stage.part(0.0, read))?;
                Store::Cpu(
                    CpuIndex { _life: Some(life), ..CpuIndex::new(stored, metric, stage.part(read, 1.0))? }
                        .into(),
                )
            }
            Self::Cuda(gpu) => {
                Store::Cuda(CudaIndex::upload(gpu, slots, metric, placement, life, stage)?.into())
            }
        })
    }
}

/// The rows of a build so far. A call that fails leaves it as it was.
pub(crate) enum Spool {
    Cpu(HostRows),
    Cuda(cuda::Spool),
}

impl Spool {
    /// Makes room for `len` rows in all.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        match self {
            Self::Cpu(rows) => rows.reserve(len),
            Self::Cuda(spool) => spool.reserve(len),
        }
    }

    /// Checks the caller's rows, and converts them to the spool's type.
    pub fn push(&mut self, rows: Vectors<'_>, stage: Stage<'_>) -> Result<()> {
        match self {
            Self::Cpu(spooled) => {
                let len = spooled.len();
                in_valid_chunks(rows, len, spooled.row_type().element, stage, |chunk| spooled.extend(chunk))
                    .inspect_err(|_| spooled.truncate(len))
            }
            Self::Cuda(spool) => spool.push(rows, stage),
        }
    }

    /// # Safety
    /// As [`Builder::add_from_device`](crate::Builder::add_from_device).
    pub unsafe fn push_from_device(
        &mut self,
        rows: DeviceVectors,
        stream: usize,
        stage: Stage<'_>,
    ) -> Result<()> {
        match self {
            Self::Cpu(_) => Err(not_on_a_gpu()),
            // SAFETY: the caller's promise is the same.
            Self::Cuda(spool) => unsafe { spool.push_from_device(rows, stream, stage) },
        }
    }

    pub fn build(
        self,
        labels: Labels<'_>,
        options: &BuildOptions,
        life: Life,
        stage: Stage<'_>,
    ) -> Result<Store> {
        Ok(match self {
            Self::Cpu(rows) => Store::Cpu(
                CpuIndex { _life: Some(life), ..CpuIndex::build(rows, labels, options, stage)? }.into(),
            ),
            Self::Cuda(spool) => Store::Cuda(CudaIndex::build(spool, labels, options, life, stage)?.into()),
        })
    }
}

fn not_on_a_gpu() -> Error {
    Error::invalid("the index is on the CPU, so it cannot take rows from GPU memory")
}

impl Store {
    pub fn target(&self) -> Target {
        self.on_gpu().map_or(Target::Cpu, |searcher| Target::Cuda(searcher.gpu.clone()))
    }

    /// A new build, on the rows in the slots `kept` and then `rows`. The `labels` are for both.
    pub fn rebuild(
        &self,
        kept: &[u32],
        rows: Incoming<'_>,
        labels: Labels<'_>,
        options: &BuildOptions,
        life: Life,
    ) -> Result<Self> {
        let row_type = self.slots().row_type();
        let stage = options.placement.progress.of("rebuild");
        let mut spool = self.target().spool(row_type, options)?;
        spool.reserve(kept.len() + rows.len())?;
        match &mut spool {
            Spool::Cpu(spooled) => {
                let fetch = |first: usize, to: &mut [u8]| {
                    self.fetch(&kept[first..][..to.len() / row_type.bytes()], to)
                };
                spooled.extend_with(kept.len(), stage.part(0.0, 0.1), fetch)?;
                spooled.extend(on_host(rows))?;
            }
            Spool::Cuda(spool) => {
                spool.push_stored(&self.searcher()?.device, kept)?;
                spool.push_valid(rows)?;
            }
        }
        spool.build(labels, options, life, stage.part(0.1, 1.0))
    }
}
