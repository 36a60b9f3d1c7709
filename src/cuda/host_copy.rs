//! A GPU index's contents in host memory: as built or loaded, and what each write has changed since.

use std::sync::Arc;

use rpds::VectorSync;

use super::compute::Lists;
use crate::contents::Contents;
use crate::graph::{DEGREE, NO_EDGE};
use crate::vectors::Rows;

pub(super) struct HostCopy {
    base: Arc<Contents>,
    patches: VectorSync<Patch>,
}

pub(super) struct Patch {
    pub rows: Rows,
    pub ids: Vec<u64>,
    pub lists: Lists,
}

impl HostCopy {
    pub fn new(base: Arc<Contents>) -> Self {
        Self { base, patches: VectorSync::new_sync() }
    }

    pub fn with(&self, patch: Patch) -> Self {
        Self { base: self.base.clone(), patches: self.patches.push_back(patch) }
    }

    pub fn contents(&self, entries: &[u32]) -> Arc<Contents> {
        if self.patches.is_empty() {
            return self.base.clone();
        }
        let (mut ids, mut graph, base) =
            (self.base.ids.clone(), self.base.graph.clone(), self.base.rows.view());
        ids.extend(self.patches.iter().flat_map(|patch| &patch.ids));
        graph.entries = entries.to_vec();
        graph.edges.resize(ids.len() * DEGREE, NO_EDGE);
        for (&slot, list) in
            self.patches.iter().flat_map(|patch| patch.lists.slots.iter().zip(&patch.lists.edges))
        {
            graph.edges.as_chunks_mut().0[slot as usize] = *list;
        }
        let (mut rows, mut end) = (Rows::zeroed(ids.len(), base.dim(), base.element()), 0);
        for part in [base].into_iter().chain(self.patches.iter().map(|patch| patch.rows.view())) {
            rows.bytes_mut()[end..][..part.bytes().len()].copy_from_slice(part.bytes());
            end += part.bytes().len();
        }
        Arc::new(Contents { rows, ids, graph })
    }
}
