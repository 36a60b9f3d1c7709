//! What a back end offers: slots that hold rows, ids and edges, and never change. Which of them are
//! removed is not its concern. No other file chooses between the back ends.

use std::sync::Arc;

use rayon::prelude::*;

use crate::cpu::CpuIndex;
use crate::cuda;
use crate::cuda::{CudaIndex, Gpu, Searcher};
use crate::graph::{Contents, Settings};
use crate::search::{FilterGroup, Request, Selection};
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{
    Backend, BuildOptions, Device, Error, LoadOptions, Neighbors, Plan, Result, Rows, Vectors,
};

/// Where a new store is to live.
pub(crate) enum Target {
    Cpu,
    Cuda(Arc<Gpu>),
}

impl Target {
    pub fn open(device: Device) -> Result<Self> {
        Ok(cuda::select(device)?.map_or(Self::Cpu, Self::Cuda))
    }

    /// Each back end checks the values itself: a GPU does so at no cost.
    pub fn build(self, ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<Store> {
        Ok(match self {
            Self::Cpu => Store::Cpu(CpuIndex::build(ids, rows, options)?.into()),
            Self::Cuda(gpu) => Store::Cuda(CudaIndex::build(gpu, ids, rows, options)?.into()),
        })
    }

    pub fn place(self, contents: Arc<Contents>, settings: &Settings, options: &LoadOptions) -> Result<Store> {
        Ok(match self {
            Self::Cpu => Store::Cpu(CpuIndex::new(contents, settings.metric)?.into()),
            Self::Cuda(gpu) => Store::Cuda(CudaIndex::upload(gpu, contents, settings, options)?.into()),
        })
    }
}

#[derive(Clone)]
pub(crate) enum Store {
    Cpu(Arc<CpuIndex>),
    Cuda(Arc<CudaIndex>),
}

impl Store {
    /// A new build, on the rows in the slots `kept` and then the valid `rows`. `ids` has one for each of both.
    pub fn rebuild(
        &self,
        kept: &[u32],
        ids: &[u64],
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<Self> {
        if let Self::Cuda(index) = self
            && !options.placement.rows_on_host
        {
            return Ok(Self::Cuda(index.rebuild(kept, ids, rows, options)?.into()));
        }
        let mut all = Rows::zeroed(ids.len(), rows.dim(), rows.element())?;
        let (stored, given) = all.bytes_mut().split_at_mut(kept.len() * rows.row_bytes());
        self.fetch(kept, stored)?;
        given.copy_from_slice(rows.bytes());
        self.target().build(Some(ids), all.view(), options)
    }

    /// A store with the same slots and then `rows`, linked into its graph. `rows` are valid, have the
    /// store's type, and are at most half as many as it has. One thread at a time calls this, on the
    /// newest store that was published; what it made may never be.
    pub fn append(&self, ids: &[u64], rows: Vectors<'_>) -> Result<Self> {
        Ok(match self {
            Self::Cpu(index) => Self::Cpu(index.append(ids, rows)?.into()),
            Self::Cuda(index) => Self::Cuda(index.append(ids, rows)?.into()),
        })
    }

    /// An answer has room for `k` hits, or for every slot if that is less.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        if selection.is_some_and(|selection| selection.len(self.slots()) == 0) {
            return Neighbors::unfilled(queries.len(), 0, self.backend(), Plan::Exact);
        }
        match self {
            Self::Cpu(index) => index.search(queries, request, selection.map(Arc::as_ref)),
            Self::Cuda(index) => index.searcher.search(queries, request, selection),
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
                let (small, large): (Vec<_>, Vec<_>) =
                    groups.into_iter().partition(|group| cuda::short_list(group).is_some());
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

    /// About how many appended rows need wider codes than the store has.
    pub fn coarse_rows(&self) -> usize {
        match self {
            Self::Cpu(_) => 0,
            Self::Cuda(index) => index.coarse_rows(),
        }
    }

    fn slots(&self) -> usize {
        match self {
            Self::Cpu(index) => index.ids().len(),
            Self::Cuda(index) => index.searcher.device.len(),
        }
    }

    /// Copies the rows in `slots` to `rows`, one after another.
    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        match self {
            Self::Cpu(index) => index.fetch(slots, rows),
            Self::Cuda(index) => index.fetch(slots, rows)?,
        }
        Ok(())
    }

    /// The id in each slot.
    pub fn ids(&self) -> Result<Vec<u64>> {
        check_room(&[self.slots() * BOOKKEEPING], "the ids")?;
        match self {
            Self::Cpu(index) => Ok(index.ids().to_vec()),
            Self::Cuda(index) => index.ids(),
        }
    }

    pub fn contents(&self) -> Result<Arc<Contents>> {
        match self {
            Self::Cpu(index) => index.contents(),
            Self::Cuda(index) => index.contents(),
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
