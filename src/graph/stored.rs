//! An index's rows, ids and edges, as the host keeps them.

use std::sync::Arc;

use super::adjacency::{DEGREE, List};
use super::contents::{Contents, Slots};
use crate::rows::{AppendOnly, DiskRows, HostRows};
use crate::types::room::{check_room, zeros};
use crate::types::{LoadOptions, Result, RowHome, RowType, Stage};

pub(crate) struct Stored {
    pub rows: HostRows,
    pub ids: AppendOnly<u64>,
    pub edges: Arc<Vec<List>>,
    pub entries: Arc<Vec<u32>>,
}

impl Stored {
    pub fn of(Contents { rows, ids, graph }: Contents) -> Result<Self> {
        Ok(Self {
            rows: HostRows::Whole(rows),
            ids: AppendOnly::copy_of(&ids)?,
            edges: Arc::new(
                bytemuck::try_cast_vec(graph.edges).unwrap_or_else(|(_, edges)| edges.as_chunks().0.to_vec()),
            ),
            entries: graph.entries.into(),
        })
    }

    pub fn read(slots: &dyn Slots, placement: &LoadOptions, stage: Stage<'_>) -> Result<Self> {
        let rows = read_rows(slots, placement, stage)?;
        let mut edges: Vec<List> = zeros(slots.len(), "the index")?;
        slots.read_edges(0, edges.as_flattened_mut())?;
        let ids = AppendOnly::copy_of(&slots.ids()?)?;
        Ok(Self { rows, ids, edges: edges.into(), entries: slots.entries().into() })
    }
}

/// The rows of `slots`, in host memory or on disk.
pub(crate) fn read_rows(slots: &dyn Slots, placement: &LoadOptions, stage: Stage<'_>) -> Result<HostRows> {
    if placement.row_home()? == RowHome::Disk
        && let Some(rows) = slots.rows_on_disk()?
    {
        return Ok(HostRows::Disk(rows));
    }
    let mut rows = HostRows::new(slots.row_type(), placement)?;
    rows.extend_with(slots.len(), stage, |first, to| slots.read_rows(first, to))?;
    Ok(rows)
}

impl Slots for Stored {
    fn len(&self) -> usize {
        self.ids.len()
    }

    fn row_type(&self) -> RowType {
        self.rows.row_type()
    }

    fn ids(&self) -> Result<Vec<u64>> {
        check_room(&[size_of_val(&*self.ids)], "the ids").map(|()| self.ids.to_vec())
    }

    fn entries(&self) -> Vec<u32> {
        self.entries.to_vec()
    }

    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        self.rows.read(first, to)
    }

    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()> {
        to.copy_from_slice(&self.edges.as_flattened()[first * DEGREE..][..to.len()]);
        Ok(())
    }

    fn rows_on_disk(&self) -> Result<Option<DiskRows>> {
        Ok(self.rows.in_memory().err().cloned())
    }
}
