//! Makes an index with more rows, at a cost that follows those rows. The old index stays as it is.

use std::sync::Arc;

use parking_lot::Mutex;

use super::build::{Draft, Linker, Routed, connect};
use super::index::{CpuIndex, Writer};
use super::search::{Router, Space};
use super::storage::Codes;
use crate::distance::Geometry;
use crate::graph::{DEGREE, EdgePool, List, NO_EDGE, Stored};
use crate::rows::huge_pages;
use crate::types::room::{BOOKKEEPING, check_room, reserve};
use crate::types::{Result, Stage, Vectors};
use crate::util::PerProcess;

/// The most that linking holds for each new row: its candidates, and the slots whose lists it changes.
const LINKING_BYTES: usize = 1024;

impl CpuIndex {
    /// The index must have a row. Appending to one index twice is right, but copies it.
    pub fn append(&self, ids: &[u64], rows: Vectors<'_>, stage: Stage<'_>) -> Result<Self> {
        let Writer { mut edge_pool, tree, inverted } =
            std::mem::take(&mut *self.writer.get_or(Mutex::default).lock());
        let old = self.ids().len();
        let slots = self.ids().len() + ids.len();
        let mut draft =
            Draft::new(spare_edges(&mut edge_pool, &self.stored.edges, slots)?, self.stored.entries.clone());
        let all_rows = self.stored.rows.followed_by(rows)?;
        let all_ids = self.stored.ids.followed_by(ids)?;
        let codes = self.codes.followed_by(rows)?;
        let inverted =
            inverted.map(Ok).or_else(|| (codes.geometry == Geometry::Dot).then(|| self.inverted()));
        let mut inverted = match inverted.transpose()? {
            Some((codes, router)) => Some((codes.followed_by(rows)?, router)),
            None => None,
        };
        // The first append makes the spanning tree.
        let surveyed = if tree.is_some() { ids.len() } else { slots };
        check_room(&[surveyed * BOOKKEEPING, ids.len() * LINKING_BYTES], "the new rows' edges")?;

        let mut router = Arc::clone(&self.router);
        let is_first = tree.is_none();
        let tree = all_rows.with_set(|rows| {
            let searched = Routed { space: Space::new(rows, &codes), router: &mut router };
            let (linked, products) = match &mut inverted {
                Some((codes, router)) => (Routed { space: Space::new(rows, codes), router }, Some(searched)),
                None => (searched, None),
            };
            let mut tree = tree.unwrap_or_else(|| connect(&linked.space, linked.router, &mut draft, old));
            tree.grow(slots);
            Linker { linked, products, draft: &mut draft, tree: &mut tree }
                .link(old as u32..slots as u32, stage)?;
            Ok(tree)
        })?;

        let (edges, entries, changed) = draft.finish();
        // The edges of a build or a load have no room to grow.
        if !is_first {
            edge_pool.retire(&self.stored.edges, &changed);
        }
        let writer = PerProcess::new(Mutex::new(Writer { edge_pool, tree: Some(tree), inverted }));
        let stored = Stored { rows: all_rows, ids: all_ids, edges: Arc::new(edges), entries };
        let hubs = self.hubs.and_among(old, codes.scales[old..].iter().map(|scale| scale.squared));
        Ok(Self { stored, metric: self.metric, codes, router, hubs, writer })
    }

    fn inverted(&self) -> Result<(Codes, Arc<Router>)> {
        let Stored { rows, entries, .. } = &self.stored;
        let codes = Codes::new(rows, Geometry::Inverted, Stage::unwatched())?;
        let router = rows.with_set(|rows| Ok(Router::new(&Space::new(rows, &codes), entries)))?;
        Ok((codes, router.into()))
    }
}

/// A copy of `current` that no search reads, with empty lists up to `slots`.
fn spare_edges(edge_pool: &mut EdgePool<Vec<List>>, current: &[List], slots: usize) -> Result<Vec<List>> {
    let (mut edges, stale) = match edge_pool.take() {
        Some(spare) => spare,
        None => (huge_pages(slots + slots / 2)?, Vec::new()),
    };
    let missing = slots - edges.len();
    reserve(&mut edges, missing, "the index")?;
    edges.extend_from_slice(&current[edges.len()..]);
    stale.into_iter().for_each(|slot| edges[slot as usize] = current[slot as usize]);
    edges.resize(slots, [NO_EDGE; DEGREE]);
    Ok(edges)
}
