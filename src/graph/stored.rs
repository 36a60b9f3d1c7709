//! All that an index's slots hold, as the host keeps it.

use std::path::Path;
use std::sync::Arc;

use super::adjacency::{DEGREE, List};
use super::catalog::Catalog;
use super::contents::{Contents, Slots};
use super::host_edges::HostEdges;
use crate::rows::{Columns, DiskRows, HostRows, Table};
use crate::types::room::{check_room, zeros};
use crate::types::{LoadOptions, Result, RowHome, RowType, Stage};

pub(crate) struct Stored {
    pub rows: HostRows,
    pub catalog: Catalog,
    pub edges: HostEdges,
    pub entries: Arc<Vec<u32>>,
}

impl Stored {
    pub fn of(Contents { rows, ids, graph }: Contents) -> Result<Self> {
        let edges =
            bytemuck::try_cast_vec(graph.edges).unwrap_or_else(|(_, edges)| edges.as_chunks().0.to_vec());
        Ok(Self {
            rows: HostRows::Whole(rows).into_shared(),
            catalog: Catalog::new(Table::copy_of(&ids, 1)?, Columns::default()),
            edges: HostEdges::new(edges),
            entries: graph.entries.into(),
        })
    }

    /// To be walked.
    pub fn read(slots: &dyn Slots, placement: &LoadOptions, stage: Stage<'_>) -> Result<Self> {
        let mut stored = Self::without_edges(slots, placement, stage)?;
        let mut edges: Vec<List> = zeros(slots.len(), "the index")?;
        slots.read_edges(0, edges.as_flattened_mut())?;
        stored.edges = HostEdges::new(edges);
        stored.catalog.detach().map(|()| stored)
    }

    /// To follow the writes to `slots`. All of its edges are in pages from the start, so none is ever held twice.
    pub fn mirror(slots: &dyn Slots, placement: &LoadOptions) -> Result<Self> {
        const STEP: usize = 1 << 16;
        let mut stored = Self::without_edges(slots, placement, Stage::unwatched())?;
        check_room(&[slots.len() * size_of::<List>() * 9 / 8], "the index")?;
        for first in (0..slots.len()).step_by(STEP) {
            let mut lists: Vec<List> = zeros(STEP.min(slots.len() - first), "the index")?;
            slots.read_edges(first, lists.as_flattened_mut())?;
            (first as u32..).zip(lists).for_each(|(slot, list)| *stored.edges.get_mut(slot) = list);
        }
        Ok(stored)
    }

    fn without_edges(slots: &dyn Slots, placement: &LoadOptions, stage: Stage<'_>) -> Result<Self> {
        Ok(Self {
            rows: read_rows(slots, placement, stage)?.into_shared(),
            catalog: slots.catalog().clone(),
            edges: HostEdges::default(),
            entries: slots.entries().into(),
        })
    }

    /// The same, for the next snapshot.
    pub fn share(&self) -> Self {
        let Self { rows, catalog, edges, entries } = self;
        Self { rows: rows.share(), catalog: catalog.clone(), edges: edges.clone(), entries: entries.clone() }
    }
}

/// The rows of `slots`, in host memory or on disk.
pub(crate) fn read_rows(slots: &dyn Slots, placement: &LoadOptions, stage: Stage<'_>) -> Result<HostRows> {
    if placement.row_home()? == RowHome::Disk
        && let Some(rows) = slots.rows_on_disk(placement.temp_dir.as_deref())?
    {
        return Ok(HostRows::Disk(rows));
    }
    let mut rows = HostRows::new(slots.row_type(), placement)?;
    rows.extend_with(slots.len(), stage, |first, to| slots.read_rows(first, to))?;
    Ok(rows)
}

impl Slots for Stored {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn row_type(&self) -> RowType {
        self.rows.row_type()
    }

    fn entries(&self) -> Vec<u32> {
        self.entries.to_vec()
    }

    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        self.catalog.read_around_vacant(first, to, self.row_type(), |first, to| self.rows.read(first, to))
    }

    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()> {
        to.as_chunks_mut::<DEGREE>()
            .0
            .iter_mut()
            .zip(first as u32..)
            .for_each(|(to, slot)| *to = *self.edges.get(slot));
        Ok(())
    }

    fn rows_on_disk(&self, _: Option<&Path>) -> Result<Option<DiskRows>> {
        self.rows.on_disk().map(DiskRows::copy).transpose()
    }
}
