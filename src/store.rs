//! What a back end offers: slots that hold rows, ids and edges, and never change. Which of them are
//! removed is not its concern.

use std::sync::Arc;

use crate::contents::{Contents, Settings};
use crate::cpu::CpuIndex;
use crate::cuda::{CudaIndex, Gpu};
use crate::device::Backend;
use crate::error::{Error, Result};
use crate::neighbors::Neighbors;
use crate::options::{BuildOptions, LoadOptions};
use crate::plan::Request;
use crate::selection::Selection;
use crate::vectors::{Rows, Vectors};

#[derive(Clone)]
pub(crate) enum Store {
    Cpu(Arc<CpuIndex>),
    Cuda(Arc<CudaIndex>),
}

impl Store {
    /// Also gives the default effort. Each back end checks the values itself: a GPU does so at no cost.
    pub fn build(
        gpu: Option<Arc<Gpu>>,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        match gpu {
            Some(gpu) => CudaIndex::build(gpu, ids, rows, options)
                .map(|(index, effort)| (Self::Cuda(index.into()), effort)),
            None => {
                CpuIndex::build(ids, rows, options).map(|(index, effort)| (Self::Cpu(index.into()), effort))
            }
        }
    }

    /// A new build, on the rows in the slots `kept` and then the valid `rows`. `ids` has one for each of both.
    pub fn rebuild(
        &self,
        kept: &[u32],
        ids: &[u64],
        rows: Vectors<'_>,
        options: &BuildOptions,
    ) -> Result<(Self, f32)> {
        if let Self::Cuda(index) = self
            && !options.placement.rows_on_host
        {
            return index
                .rebuild(kept, ids, rows, options)
                .map(|(index, effort)| (Self::Cuda(index.into()), effort));
        }
        let mut all = Rows::zeroed(ids.len(), rows.dim(), rows.element());
        let (stored, given) = all.bytes_mut().split_at_mut(kept.len() * rows.row_bytes());
        self.fetch(kept, stored)?;
        given.copy_from_slice(rows.bytes());
        Self::build(self.gpu(), Some(ids), all.view(), options)
    }

    pub fn place(
        gpu: Option<Arc<Gpu>>,
        contents: Arc<Contents>,
        settings: &Settings,
        options: &LoadOptions,
    ) -> Result<Self> {
        Ok(match gpu {
            Some(gpu) => Self::Cuda(CudaIndex::upload(gpu, contents, settings, options)?.into()),
            None => Self::Cpu(CpuIndex::new(contents, settings).into()),
        })
    }

    /// A store with the same slots and then `rows`, linked into its graph. `rows` are valid, have the
    /// store's type, and are at most half as many as it has. One thread at a time calls this, on the
    /// newest store that was published; what it made may never be.
    pub fn append(&self, ids: &[u64], rows: Vectors<'_>) -> Result<Self> {
        Ok(match self {
            Self::Cpu(index) => Self::Cpu(index.append(ids, rows).into()),
            Self::Cuda(index) => Self::Cuda(index.append(ids, rows)?.into()),
        })
    }

    /// `among` leaves at least one slot. An answer has room for `k` hits, or for every slot if that is less.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        among: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        match self {
            Self::Cpu(index) => Ok(index.search(queries, request, among.map(Arc::as_ref))),
            Self::Cuda(index) => index.search(queries, request, among),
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
        match self {
            Self::Cpu(index) => Ok(index.ids().to_vec()),
            Self::Cuda(index) => index.ids(),
        }
    }

    pub fn contents(&self) -> Result<Arc<Contents>> {
        match self {
            Self::Cpu(index) => Ok(index.contents()),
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
            Self::Cuda(index) => index.backend(),
        }
    }

    pub fn gpu(&self) -> Option<Arc<Gpu>> {
        self.on_gpu().ok().map(|index| index.gpu())
    }

    pub fn on_gpu(&self) -> Result<&Arc<CudaIndex>> {
        match self {
            Self::Cuda(index) => Ok(index),
            Self::Cpu(_) => Err(Error::invalid("the index is on the CPU, so it cannot search GPU memory")),
        }
    }
}
