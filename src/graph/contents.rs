//! What a file holds, and what back ends exchange.

use std::path::Path;

use super::adjacency::{DEGREE, Graph};
use super::catalog::Catalog;
use crate::rows::DiskRows;
use crate::types::room::zeros;
use crate::types::{Backend, Metric, Result, RowType, Rows};

/// The choices that an index keeps, through a save and a load too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub metric: Metric,
    pub seed: u64,
    /// The effort that `tune` chose, if it was called.
    pub tuned: Option<f32>,
    pub built_on: Backend,
}

/// What slots hold, in their order, to be read a chunk at a time. Codes are left out: each back end derives its
/// own. What is given for a vacant slot means nothing.
pub(crate) trait Slots {
    fn catalog(&self) -> &Catalog;
    fn row_type(&self) -> RowType;
    fn entries(&self) -> Vec<u32>;

    /// Fills `to`, which is aligned for them, with the rows from `first` on. They must be read in order, and are
    /// known to be valid only once the last has been.
    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()>;

    /// The same, for the lists of edges.
    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()>;

    /// The rows where they lie, if that is in a file. It takes the place of reading them.
    fn rows_on_disk(&self, temp_dir: Option<&Path>) -> Result<Option<DiskRows>>;

    fn len(&self) -> usize {
        self.catalog().len()
    }

    fn edges(&self) -> Result<Vec<u32>> {
        let mut edges = zeros(self.len() * DEGREE, "the index")?;
        self.read_edges(0, &mut edges).map(|()| edges)
    }
}

/// Rows, ids and edges, whole and in host memory.
pub(crate) struct Contents {
    pub rows: Rows,
    pub ids: Vec<u64>,
    pub graph: Graph,
}

impl Contents {
    /// No slot is vacant.
    pub fn read(slots: &dyn Slots) -> Result<Self> {
        let mut rows = Rows::zeroed(slots.len(), slots.row_type())?;
        slots.read_rows(0, rows.bytes_mut())?;
        let ids = slots.catalog().ids.span(0..slots.len()).to_vec();
        Ok(Self { rows, ids, graph: Graph { edges: slots.edges()?, entries: slots.entries() } })
    }
}
