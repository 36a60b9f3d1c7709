//! A store's successor, while a write makes it.

use super::reading::{Store, on_host};
use crate::cpu::CpuEdit;
use crate::cuda::{CudaEdit, Incoming};
use crate::graph::{Catalog, Editor};
use crate::types::{Result, Rows, Stage};
use crate::util::Life;

pub(crate) enum Edit<'a> {
    Cpu(Box<CpuEdit>),
    Cuda(Box<CudaEdit<'a>>),
}

impl Store {
    /// As [`CudaEdit::new`].
    pub fn edit(&self, rows: usize, version: u64, oldest: impl FnOnce() -> u64) -> Result<Edit<'_>> {
        Ok(match self {
            Self::Cpu(index) => Edit::Cpu(CpuEdit::new(index).into()),
            Self::Cuda(index) => Edit::Cuda(CudaEdit::new(index, rows, version, oldest)?.into()),
        })
    }
}

impl Edit<'_> {
    pub fn editor(&self) -> &dyn Editor {
        match self {
            Self::Cpu(edit) => &**edit,
            Self::Cuda(edit) => &**edit,
        }
    }

    pub fn editor_mut(&mut self) -> &mut dyn Editor {
        match self {
            Self::Cpu(edit) => &mut **edit,
            Self::Cuda(edit) => &mut **edit,
        }
    }

    pub fn catalog_mut(&mut self) -> &mut Catalog {
        match self {
            Self::Cpu(edit) => edit.catalog_mut(),
            Self::Cuda(edit) => edit.catalog_mut(),
        }
    }

    /// Moves to memory that no earlier snapshot shares. If it fails, the edit can go on.
    pub fn detach(&mut self, version: u64) -> Result<()> {
        match self {
            Self::Cpu(edit) => edit.detach(),
            Self::Cuda(edit) => edit.detach(version),
        }
    }

    pub fn remove(&mut self, slots: &[u32]) {
        match self {
            Self::Cpu(edit) => edit.remove(slots),
            Self::Cuda(edit) => edit.remove(slots),
        }
    }

    /// Puts `rows` in `slots`, which the catalog has filled, and links them. `latest` are the live rows that came
    /// last. Gives the slots whose lists changed.
    ///
    /// # Safety
    /// As [`Catalog::fill`].
    pub unsafe fn put(
        &mut self,
        slots: &[u32],
        rows: Incoming<'_>,
        latest: &[u32],
        stage: Stage<'_>,
    ) -> Result<Vec<u32>> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            match self {
                Self::Cpu(edit) => edit.put(slots, on_host(rows), latest, stage),
                Self::Cuda(edit) => edit.put(slots, rows, latest, stage),
            }
        }
    }

    pub fn fetch(&self, slots: &[u32]) -> Result<Rows> {
        match self {
            Self::Cpu(edit) => edit.fetch(slots),
            Self::Cuda(edit) => edit.fetch(slots),
        }
    }

    /// Also gives the slots whose lists changed, rising.
    pub fn finish(self, life: Life) -> Result<(Store, Vec<u32>)> {
        match self {
            Self::Cpu(edit) => edit.finish(life).map(|(index, changed)| (Store::Cpu(index.into()), changed)),
            Self::Cuda(edit) => {
                edit.finish(life).map(|(index, changed)| (Store::Cuda(index.into()), changed))
            }
        }
    }
}
