//! What a back end offers: slots that hold rows, ids and edges, and never change. Which of them are
//! removed is not its concern. No other file chooses between the back ends.

use std::sync::Arc;

use rayon::prelude::*;

use crate::cpu::CpuIndex;
use crate::cuda;
use crate::cuda::{CudaIndex, DeviceVectors, Gpu, Incoming, Searcher};
use crate::graph::{Slots, Stored};
use crate::rows::{HostRows, in_valid_chunks};
use crate::search::{FilterGroup, Request, Selection};
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{
    Backend, BuildOptions, Device, Error, LoadOptions, Metric, Neighbors, Plan, Result, RowHome, RowType,
    Rows, Stage, Vectors,
};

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

    pub fn place(
        self,
        slots: &dyn Slots,
        metric: Metric,
        placement: &LoadOptions,
        stage: Stage<'_>,
    ) -> Result<Store> {
        Ok(match self {
            Self::Cpu => {
                let read = if placement.rows_on_disk { 0.1 } else { 0.6 };
                let stored = Stored::read(slots, placement, stage.part(0.0, read))?;
                Store::Cpu(CpuIndex::new(stored, metric, stage.part(read, 1.0))?.into())
            }
            Self::Cuda(gpu) => Store::Cuda(CudaIndex::upload(gpu, slots, metric, placement, stage)?.into()),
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
            Self::Cpu(_) => {
                Err(Error::invalid("the index is on the CPU, so it cannot take rows from GPU memory"))
            }
            // SAFETY: the caller's promise is the same.
            Self::Cuda(spool) => unsafe { spool.push_from_device(rows, stream, stage) },
        }
    }

    /// The rows of a spool that is not on disk, for a write.
    pub fn as_incoming(&self) -> Incoming<'_> {
        match self {
            Self::Cpu(rows) => {
                Incoming::Host(rows.in_memory().ok().expect("a write stages its rows in memory"))
            }
            Self::Cuda(spool) => spool.as_incoming(),
        }
    }

    /// Without `ids`, each row's is its number.
    pub fn build(self, ids: Option<&[u64]>, options: &BuildOptions, stage: Stage<'_>) -> Result<Store> {
        Ok(match self {
            Self::Cpu(rows) => Store::Cpu(CpuIndex::build(rows, ids, options, stage)?.into()),
            Self::Cuda(spool) => Store::Cuda(CudaIndex::build(spool, ids, options, stage)?.into()),
        })
    }
}

/// The rows of a write to an index on the CPU, which takes none from a GPU.
fn on_host(rows: Incoming<'_>) -> Vectors<'_> {
    let Incoming::Host(rows) = rows else { unreachable!("only a GPU stages rows on the device") };
    rows
}

#[derive(Clone)]
pub(crate) enum Store {
    Cpu(Arc<CpuIndex>),
    Cuda(Arc<CudaIndex>),
}

impl Store {
    /// A new build, on the rows in the slots `kept` and then `rows`. `ids` has one for each of both.
    pub fn rebuild(
        &self,
        kept: &[u32],
        ids: &[u64],
        rows: Incoming<'_>,
        options: &BuildOptions,
    ) -> Result<Self> {
        let row_type = self.slots().row_type();
        let stage = options.placement.progress.of("rebuild");
        let mut spool = self.target().spool(row_type, options)?;
        spool.reserve(ids.len())?;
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
        spool.build(Some(ids), options, stage.part(0.1, 1.0))
    }

    /// A store with the same slots and then `rows`, linked into its graph. They are at
    /// most half as many as it has. One thread at a time calls this, on the
    /// newest store that was published; what it made may never be.
    pub fn append(&self, ids: &[u64], rows: Incoming<'_>, stage: Stage<'_>) -> Result<Self> {
        Ok(match self {
            Self::Cpu(index) => Self::Cpu(index.append(ids, on_host(rows), stage)?.into()),
            Self::Cuda(index) => Self::Cuda(index.append(ids, rows, stage)?.into()),
        })
    }

    /// An answer has room for `k` hits, or for every slot if that is less.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        if selection.is_some_and(|selection| selection.len(self.slots().len()) == 0) {
            return Neighbors::unfilled(queries.len(), 0, self.backend(), Plan::Exact);
        }
        match self {
            Self::Cpu(index) => index.search(queries, request, selection.map(Arc::as_ref)),
            Self::Cuda(index) => index.searcher.search(queries, request, selection),
        }
    }

    /// The same, for the rows in `slots`, which `selection` allows.
    pub fn search_stored(
        &self,
        slots: &[u32],
        request: &Request,
        selection: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        let through_host = |slots: &[u32]| {
            let mut rows = Rows::zeroed(slots.len(), self.slots().row_type())?;
            self.fetch(slots, rows.bytes_mut())?;
            self.search(rows.view(), request, selection)
        };
        match self {
            Self::Cuda(index) if index.searcher.device.home == RowHome::Device => {
                index.searcher.search_stored(slots, request, selection.map(Arc::as_ref), through_host)
            }
            _ => through_host(slots),
        }
    }

    /// Gives answers, each with the queries that it is for.
    pub fn search_groups(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        groups: Vec<FilterGroup>,
    ) -> Result<Vec<(Vec<usize>, Neighbors)>> {
        let alone = |group: FilterGroup| {
            let own = Rows::gather(queries, &group.queries)?;
            Ok((group.queries, self.search(own.view(), request, group.selection.as_ref())?))
        };
        match self {
            Self::Cpu(_) => groups.into_par_iter().map(alone).collect(),
            Self::Cuda(index) => {
                let is_read_by_kernels = index.searcher.device.disk_rows().is_none();
                let (small, large): (Vec<_>, Vec<_>) = groups
                    .into_iter()
                    .partition(|group| is_read_by_kernels && cuda::short_list(group).is_some());
                large
                    .into_iter()
                    .map(alone)
                    .chain(index.searcher.scan_short_lists(queries, request.k, &small))
                    .collect()
            }
        }
    }

    /// Does now what the first search of `selection` would otherwise do.
    pub fn warm(&self, selection: &Selection) -> Result<()> {
        match self {
            Self::Cpu(_) => Ok(()),
            Self::Cuda(index) => index.searcher.upload_selection(selection),
        }
    }

    /// About how many appended rows need other codes than the store has.
    pub fn coarse_rows(&self) -> usize {
        match self {
            Self::Cpu(_) => 0,
            Self::Cuda(index) => index.coarse_rows(),
        }
    }

    /// For a file, or for another store.
    pub fn slots(&self) -> &dyn Slots {
        match self {
            Self::Cpu(index) => &index.stored,
            Self::Cuda(index) => index.slots(),
        }
    }

    /// Copies the rows in `slots` to `rows`, one after another.
    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        match self {
            Self::Cpu(index) => index.stored.rows.gather(slots, rows),
            Self::Cuda(index) => index.fetch(slots, rows),
        }
    }

    /// The id in each slot.
    pub fn ids(&self) -> Result<Vec<u64>> {
        check_room(&[self.slots().len() * BOOKKEEPING], "the ids")?;
        match self {
            Self::Cpu(index) => Ok(index.ids().to_vec()),
            Self::Cuda(index) => index.searcher.ids(),
        }
    }

    pub fn has_room_to_build(&self, rows: usize) -> Result<bool> {
        match self {
            Self::Cpu(_) => Ok(true),
            Self::Cuda(index) => index.has_room_to_build(rows),
        }
    }

    pub fn backend(&self) -> Backend {
        match self {
            Self::Cpu(_) => Backend::Cpu,
            Self::Cuda(index) => index.searcher.backend(),
        }
    }

    pub fn target(&self) -> Target {
        match self {
            Self::Cpu(_) => Target::Cpu,
            Self::Cuda(index) => Target::Cuda(index.searcher.gpu.clone()),
        }
    }

    pub fn searcher(&self) -> Result<&Arc<Searcher>> {
        match self {
            Self::Cuda(index) => Ok(&index.searcher),
            Self::Cpu(_) => Err(Error::invalid("the index is on the CPU, so it cannot search GPU memory")),
        }
    }
}
