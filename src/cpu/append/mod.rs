//! Makes an index with more rows, at a cost that follows those rows. The old index stays as it is.

mod admit;
mod link;

use std::sync::Arc;

use parking_lot::Mutex;

use self::link::{Linker, Routed};
use super::CpuIndex;
use super::build::draft::Draft;
use super::build::tree::Tree;
use super::codes::Codes;
use super::geometry::Geometry;
use super::pages::huge_pages;
use super::router::Router;
use super::space::Space;
use super::stored::{List, Stored};
use crate::graph::{DEGREE, NO_EDGE};
use crate::spares::Spares;
use crate::vectors::Vectors;

/// What each append hands to the next, so that only the first has to look at every slot.
#[derive(Default)]
pub(super) struct Writer {
    spares: Spares<Vec<List>>,
    tree: Option<Tree>,
    /// Codes and a router for the geometry that rows are linked in, unless it is the one searched in.
    inverted: Option<(Codes, Arc<Router>)>,
}

impl CpuIndex {
    /// The index must have a row. Appending to one index twice is right, but copies it.
    pub fn append(&self, ids: &[u64], rows: Vectors<'_>) -> Self {
        let Writer { mut spares, tree, inverted } = std::mem::take(&mut *self.writer.lock());
        let old = self.ids().len();
        let slots = self.ids().len() + ids.len();
        let mut draft =
            Draft::new(spare_edges(&mut spares, self.stored.edges(), slots), self.stored.entries());
        let table = self.stored.followed_by(ids, rows);
        let codes = self.codes.followed_by(rows);
        let mut inverted =
            inverted.or_else(|| self.inverted()).map(|(codes, router)| (codes.followed_by(rows), router));

        let mut router = Arc::clone(&self.router);
        let searched = Routed { space: Space::new(table.rows(), &codes), router: &mut router };
        let (linked, products) = match &mut inverted {
            Some((codes, router)) => {
                (Routed { space: Space::new(table.rows(), codes), router }, Some(searched))
            }
            None => (searched, None),
        };
        let mut tree = tree.unwrap_or_else(|| Tree::spanning(&linked.space, linked.router, &mut draft, old));
        tree.grow(slots);
        Linker { linked, products, draft: &mut draft, tree: &mut tree }.link(old as u32..slots as u32);

        let (edges, entries, changed) = draft.finish();
        if let Stored::Grown { edges: old_edges, .. } = &self.stored {
            spares.retire(old_edges, &changed);
        }
        let writer = Mutex::new(Writer { spares, tree: Some(tree), inverted });
        let stored = Stored::Grown { table, edges: Arc::new(edges), entries };
        Self { stored, metric: self.metric, codes, router, writer }
    }

    fn inverted(&self) -> Option<(Codes, Arc<Router>)> {
        (self.codes.geometry == Geometry::Dot).then(|| {
            let codes = Codes::new(self.stored.rows(), Geometry::Inverted);
            let router = Router::new(&Space::new(self.stored.rows(), &codes), &self.stored.entries());
            (codes, router.into())
        })
    }
}

/// A copy of `current` that no search reads, with empty lists up to `slots`.
fn spare_edges(spares: &mut Spares<Vec<List>>, current: &[List], slots: usize) -> Vec<List> {
    let (mut edges, stale) = spares.take().unwrap_or_else(|| (huge_pages(slots + slots / 2), Vec::new()));
    edges.extend_from_slice(&current[edges.len()..]);
    stale.into_iter().for_each(|slot| edges[slot as usize] = current[slot as usize]);
    edges.resize(slots, [NO_EDGE; DEGREE]);
    edges
}
