//! A store, and how it is searched and read.

use std::sync::Arc;

use rayon::prelude::*;

use crate::cpu::CpuIndex;
use crate::cuda::{CudaIndex, Incoming, Searcher};
use crate::graph::{Catalog, List, Slots};
use crate::search::{FilterGroup, Request, Selection};
use crate::types::{Backend, Error, Neighbors, Result, RowHome, Rows, Vectors};

/// The rows of a write to an index on the CPU, which takes none from a GPU.
pub(super) fn on_host(rows: Incoming<'_>) -> Vectors<'_> {
    let Incoming::Host(rows) = rows else { unreachable!("only a GPU stages rows on the device") };
    rows
}

/// Nothing that it reads ever changes.
pub(crate) enum Store {
    Cpu(Arc<CpuIndex>),
    Cuda(Arc<CudaIndex>),
}

impl Store {
    /// An answer has room for `k` hits, or for every row if that is less.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: &Selection,
    ) -> Result<Neighbors> {
        match self {
            Self::Cpu(index) => index.search(queries, request, selection),
            Self::Cuda(index) => index.searcher.search(queries, request, selection),
        }
    }

    /// The same, for the rows in `slots`, which `selection` allows.
    pub fn search_stored(
        &self,
        slots: &[u32],
        request: &Request,
        selection: &Selection,
    ) -> Result<Neighbors> {
        let through_host = |slots: &[u32]| {
            let mut rows = Rows::zeroed(slots.len(), self.slots().row_type())?;
            self.fetch(slots, rows.bytes_mut())?;
            self.search(rows.view(), request, selection)
        };
        match self {
            Self::Cuda(index) if index.searcher.device.home == RowHome::Device => {
                index.searcher.search_stored(slots, request, selection, through_host)
            }
            _ => through_host(slots),
        }
    }

    /// The same, with every query in one of `groups`.
    pub fn search_groups(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        groups: &[FilterGroup],
    ) -> Result<Neighbors> {
        let alone = |group: &FilterGroup| {
            self.search(Rows::gather(queries, &group.queries)?.view(), request, &group.selection)
        };
        let answers: Vec<Neighbors> = match self {
            Self::Cpu(_) => groups.par_iter().map(alone).collect::<Result<_>>()?,
            Self::Cuda(index) if index.searcher.device.has_far_rows() => {
                groups.iter().map(alone).collect::<Result<_>>()?
            }
            Self::Cuda(index) => return index.searcher.search_groups(queries, request, groups),
        };
        let parts = groups.iter().map(|group| &*group.queries).zip(&answers);
        Neighbors::joined(queries.len(), self.backend(), parts)
    }

    /// Whether a scan can have its list made on a device, which beats looking up more than a few ids.
    pub fn lists_on_device(&self) -> bool {
        matches!(self, Self::Cuda(index) if !index.searcher.device.has_far_rows())
    }

    pub fn catalog(&self) -> &Catalog {
        match self {
            Self::Cpu(index) => &index.stored.catalog,
            Self::Cuda(index) => &index.searcher.device.catalog,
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

    /// The edges of `slots`, which rise.
    pub fn lists(&self, slots: &[u32]) -> Result<Vec<List>> {
        match self {
            Self::Cpu(index) => Ok(index.stored.edges.lists(slots)),
            Self::Cuda(index) => index.lists(slots),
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

    pub fn on_gpu(&self) -> Option<&Searcher> {
        if let Self::Cuda(index) = self { Some(&index.searcher) } else { None }
    }

    pub fn searcher(&self) -> Result<&Searcher> {
        self.on_gpu().ok_or_else(|| Error::invalid("the index is on the CPU, so it cannot search GPU memory"))
    }
}
