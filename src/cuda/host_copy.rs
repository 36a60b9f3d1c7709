//! A GPU index's contents in host memory: as built or loaded, and what each write has changed since.

use std::sync::Arc;

use super::kernels::DEGREE;
use super::storage::EdgeLists;
use crate::graph::{Contents, Graph, NO_EDGE};
use crate::types::{Result, Rows};
use crate::util::sync::Mutex;

pub(crate) struct HostCopy {
    base: Arc<Contents>,
    /// Shared with the snapshots before and after, of which this one has the first `count`.
    patches: Arc<Mutex<Vec<Arc<Patch>>>>,
    count: usize,
}

pub(crate) struct Patch {
    pub rows: Rows,
    pub ids: Vec<u64>,
    pub lists: EdgeLists,
}

impl HostCopy {
    pub fn new(base: Arc<Contents>) -> Self {
        Self { base, patches: Arc::default(), count: 0 }
    }

    pub fn with(&self, patch: Patch) -> Self {
        let mut patches = self.patches.lock();
        // Any beyond ours are of a write that was never published.
        patches.truncate(self.count);
        patches.push(patch.into());
        Self { base: self.base.clone(), patches: self.patches.clone(), count: self.count + 1 }
    }

    pub fn contents(&self, entries: &[u32]) -> Result<Arc<Contents>> {
        let patches = self.patches.lock()[..self.count].to_vec();
        if patches.is_empty() {
            return Ok(self.base.clone());
        }
        let base = self.base.rows.view();
        let slots = base.len() + patches.iter().map(|patch| patch.ids.len()).sum::<usize>();
        Contents::check_room(slots, base.row_bytes())?;
        let mut ids = Vec::with_capacity(slots);
        ids.extend(&self.base.ids);
        ids.extend(patches.iter().flat_map(|patch| &patch.ids));
        let mut graph = Graph { edges: vec![NO_EDGE; slots * DEGREE], entries: entries.to_vec() };
        graph.edges[..self.base.graph.edges.len()].copy_from_slice(&self.base.graph.edges);
        for (&slot, list) in patches.iter().flat_map(|patch| patch.lists.slots.iter().zip(&patch.lists.edges))
        {
            graph.edges.as_chunks_mut().0[slot as usize] = *list;
        }
        let mut rows = Rows::zeroed(ids.len(), base.dim(), base.element())?;
        let mut end = 0;
        for part in [base].into_iter().chain(patches.iter().map(|patch| patch.rows.view())) {
            rows.bytes_mut()[end..][..part.bytes().len()].copy_from_slice(part.bytes());
            end += part.bytes().len();
        }
        Ok(Arc::new(Contents { rows, ids, graph }))
    }
}
