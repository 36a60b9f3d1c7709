//! A GPU index's contents in host memory: as built or loaded, and what each write has changed since.

use std::sync::Arc;

use super::kernels::DEGREE;
use super::storage::EdgeLists;
use crate::graph::{NO_EDGE, Slots, Stored};
use crate::rows::DiskRows;
use crate::types::room::check_room;
use crate::types::{Result, RowType, Rows};
use crate::util::sync::Mutex;

pub(crate) struct HostCopy {
    base: Arc<Stored>,
    /// Shared with the snapshots before and after, of which this one has the first `count`.
    patches: Arc<Mutex<Vec<Arc<Patch>>>>,
    count: usize,
    len: usize,
    entries: Arc<[u32]>,
}

pub(crate) struct Patch {
    pub rows: Rows,
    pub ids: Vec<u64>,
    pub lists: EdgeLists,
}

impl HostCopy {
    pub fn new(base: Stored) -> Self {
        Self {
            len: base.len(),
            entries: base.entries().into(),
            base: base.into(),
            patches: Arc::default(),
            count: 0,
        }
    }

    pub fn with(&self, patch: Patch, entries: Arc<[u32]>) -> Self {
        let len = self.len + patch.ids.len();
        let mut patches = self.patches.lock();
        // Any beyond ours are of a write that was never published.
        patches.truncate(self.count);
        patches.push(patch.into());
        Self { base: self.base.clone(), patches: self.patches.clone(), count: self.count + 1, len, entries }
    }

    fn patches(&self) -> Vec<Arc<Patch>> {
        self.patches.lock()[..self.count].to_vec()
    }
}

impl Slots for HostCopy {
    fn len(&self) -> usize {
        self.len
    }

    fn row_type(&self) -> RowType {
        self.base.row_type()
    }

    fn ids(&self) -> Result<Vec<u64>> {
        check_room(&[self.len * size_of::<u64>()], "the ids")?;
        Ok(self.base.ids.iter().chain(self.patches().iter().flat_map(|patch| &patch.ids)).copied().collect())
    }

    fn entries(&self) -> Vec<u32> {
        self.entries.to_vec()
    }

    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        let width = self.row_type().bytes();
        let built = self.base.len();
        let (of_base, mut rest) = to.split_at_mut(to.len().min(built.saturating_sub(first) * width));
        self.base.read_rows(first.min(built), of_base)?;
        let mut skipped = first.saturating_sub(built) * width;
        for patch in self.patches() {
            let bytes = patch.rows.view().bytes();
            let wanted = &bytes[skipped.min(bytes.len())..];
            skipped = skipped.saturating_sub(bytes.len());
            let (part, later) = rest.split_at_mut(wanted.len().min(rest.len()));
            part.copy_from_slice(&wanted[..part.len()]);
            rest = later;
        }
        Ok(())
    }

    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()> {
        let built = self.base.len();
        let (of_base, added) = to.split_at_mut(to.len().min(built.saturating_sub(first) * DEGREE));
        self.base.read_edges(first.min(built), of_base)?;
        added.fill(NO_EDGE);
        let lists = to.as_chunks_mut().0;
        for patch in self.patches() {
            let EdgeLists { slots, edges } = &patch.lists;
            let [start, end] = [first, first + lists.len()]
                .map(|bound| slots.partition_point(|&slot| (slot as usize) < bound));
            (start..end).for_each(|at| lists[slots[at] as usize - first] = edges[at]);
        }
        Ok(())
    }

    fn rows_on_disk(&self) -> Result<Option<DiskRows>> {
        let Some(base) = self.base.rows_on_disk()? else { return Ok(None) };
        self.patches().iter().try_fold(base, |rows, patch| rows.followed_by(patch.rows.view())).map(Some)
    }
}
