//! An index's rows, ids and edges.

use std::sync::Arc;

use super::append_only::AppendOnly;
use crate::graph::{Contents, Graph, List};
use crate::types::{Result, Rows, Vectors};

pub(crate) enum Stored {
    /// As built or loaded. Saves and other indexes share it.
    Whole(Arc<Contents>),
    /// As left by an append.
    Grown { table: Table, edges: Arc<Vec<List>>, entries: Arc<Vec<u32>> },
}

/// Rows and ids in memory that later snapshots share.
pub(crate) struct Table {
    /// No rows, but their dimension and type.
    shape: Rows,
    bytes: AppendOnly<u8>,
    ids: AppendOnly<u64>,
}

impl Table {
    pub fn rows(&self) -> Vectors<'_> {
        self.shape.view().with_bytes(&self.bytes)
    }
}

impl Stored {
    pub fn rows(&self) -> Vectors<'_> {
        match self {
            Self::Whole(contents) => contents.rows.view(),
            Self::Grown { table, .. } => table.rows(),
        }
    }

    pub fn ids(&self) -> &[u64] {
        match self {
            Self::Whole(contents) => &contents.ids,
            Self::Grown { table, .. } => &table.ids,
        }
    }

    pub fn edges(&self) -> &[List] {
        match self {
            Self::Whole(contents) => contents.graph.edges.as_chunks().0,
            Self::Grown { edges, .. } => edges,
        }
    }

    pub fn entries(&self) -> Arc<Vec<u32>> {
        match self {
            Self::Whole(contents) => Arc::new(contents.graph.entries.clone()),
            Self::Grown { entries, .. } => Arc::clone(entries),
        }
    }

    pub fn contents(&self) -> Result<Arc<Contents>> {
        let (table, edges, entries) = match self {
            Self::Whole(contents) => return Ok(Arc::clone(contents)),
            Self::Grown { table, edges, entries } => (table, edges, entries),
        };
        Contents::check_room(table.ids.len(), table.rows().row_bytes())?;
        let rows = Rows::copy_of(table.rows())?;
        let graph = Graph { edges: edges.as_flattened().to_vec(), entries: entries.to_vec() };
        Ok(Arc::new(Contents { rows, ids: table.ids.to_vec(), graph }))
    }

    /// These rows and ids, and then more. Only the first append to an index copies them.
    pub fn followed_by(&self, ids: &[u64], rows: Vectors<'_>) -> Result<Table> {
        let shape = Rows::none(rows.dim(), rows.element());
        let extend = |bytes: &AppendOnly<u8>, old_ids: &AppendOnly<u64>| {
            Ok(Table { shape, bytes: bytes.followed_by(rows.bytes())?, ids: old_ids.followed_by(ids)? })
        };
        match self {
            Self::Whole(_) => {
                extend(&AppendOnly::copy_of(self.rows().bytes())?, &AppendOnly::copy_of(self.ids())?)
            }
            Self::Grown { table, .. } => extend(&table.bytes, &table.ids),
        }
    }
}
