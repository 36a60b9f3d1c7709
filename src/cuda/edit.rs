//! Makes the next snapshot on a GPU, at a cost that follows what changes. The old one stays as it is.

use super::index::CudaIndex;
use super::runtime::{BuildStream, Priority};
use super::storage::{DeviceIndex, Incoming};
use crate::graph::{Catalog, EdgeLists, Editor, Stored};
use crate::types::{Result, Rows, Stage};
use crate::util::{Life, SlotSet};

/// A write of up to this many rows goes before other work on the GPU.
const URGENT_ROWS: usize = 1024;

pub(crate) struct CudaEdit<'a> {
    old: &'a CudaIndex,
    device: DeviceIndex,
    host_copy: Option<Stored>,
    stream: BuildStream<'a>,
}

impl<'a> CudaEdit<'a> {
    /// For a write of that many `rows`, which makes `version`. `oldest` gives the oldest that may still be read.
    pub fn new(old: &'a CudaIndex, rows: usize, version: u64, oldest: impl FnOnce() -> u64) -> Result<Self> {
        let priority = if rows <= URGENT_ROWS { Priority::Raised } else { Priority::Usual };
        let stream = BuildStream::beside_searches(&old.searcher.gpu, priority)?;
        old.searcher.let_go_of_ended_searches()?;
        let mut device = DeviceIndex::clone(&old.searcher.device);
        device.edges.begin_version(version, oldest());
        Ok(Self { old, device, host_copy: old.host_copy.as_ref().map(Stored::share), stream })
    }

    pub fn catalog_mut(&mut self) -> &mut Catalog {
        &mut self.device.catalog
    }

    /// Moves to memory that no earlier snapshot shares, or stays as it is.
    pub fn detach(&mut self, version: u64) -> Result<()> {
        let mut device = self.device.clone();
        let mut host_copy = self.host_copy.as_ref().map(Stored::share);
        device.detach(&self.stream)?;
        device.edges.begin_version(version, version - 1);
        host_copy.iter_mut().try_for_each(|copy| copy.rows.detach())?;
        (self.device, self.host_copy) = (device, host_copy);
        Ok(())
    }

    pub fn remove(&mut self, slots: &[u32]) {
        self.device.drift.remove(slots.len(), self.device.catalog.live());
        self.device.catalog.removed.extend(slots.iter().copied());
    }

    /// Puts `rows` in `slots`, which the catalog has filled, and links them. Gives the slots whose lists changed.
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
        let Self { device, host_copy, stream, .. } = self;
        // SAFETY: the caller's promise is the same.
        unsafe {
            device.store_rows(stream, slots, rows)?;
            if let Some(copy) = host_copy {
                rows.on_host(stream, device.row_type, |rows| copy.rows.write(slots, rows))?;
            }
        }
        device.edges.lately_owned.clear();
        device.link_rows(stream, slots, latest, stage)?;
        Ok(std::mem::take(&mut device.edges.lately_owned))
    }

    pub fn fetch(&self, slots: &[u32]) -> Result<Rows> {
        self.device.fetched(&self.stream, slots)
    }

    /// Also gives the slots whose lists changed, rising.
    pub fn finish(mut self, life: Life) -> Result<(CudaIndex, Vec<u32>)> {
        let Self { old, device, host_copy, stream } = &mut self;
        let mut changed = device.edges.end_version();
        device.device_catalog.update(stream, &device.catalog, &[])?;
        device.device_catalog.set_removed(stream, &device.catalog)?;
        let live = device.catalog.live();
        if device.drift.is_due(live) {
            let mut refitted = device.clone();
            match refitted.refit(stream, Stage::unwatched()) {
                Ok(()) => *device = refitted,
                Err(error) => error
                    .unless_out_of_memory("fitting the codes again")
                    .map(|()| device.drift.put_off(live))?,
            }
        }
        if let Some(copy) = host_copy {
            let EdgeLists { slots, edges } = device.edges.read(stream, changed)?;
            slots.iter().zip(edges).for_each(|(&slot, list)| *copy.edges.get_mut(slot) = list);
            (copy.catalog, copy.entries, changed) =
                (device.catalog.clone(), device.entries.to_vec().into(), slots);
        }
        device.life = Some(life.into());
        device.describe();
        device.publish(stream)?;
        let searcher = old.searcher.followed_by(self.device);
        Ok((CudaIndex { host_copy: self.host_copy, searcher }, changed))
    }
}

impl Editor for CudaEdit<'_> {
    fn catalog(&self) -> &Catalog {
        &self.device.catalog
    }

    fn entries(&self) -> &[u32] {
        &self.device.entries
    }

    fn hubs(&self) -> Vec<u32> {
        self.device.hubs.slots().collect()
    }

    fn add_entries(&mut self, slots: Vec<u32>) -> Result<()> {
        self.device.add_entries(&self.stream, slots)
    }

    fn retire_starts(&mut self, doomed: &SlotSet, heirs: &[u32]) -> Result<()> {
        self.device.retire_starts(&self.stream, doomed, heirs)
    }

    fn lists(&self, slots: Vec<u32>) -> Result<EdgeLists> {
        self.device.edges.read(&self.stream, slots)
    }

    fn set_lists(&mut self, lists: &EdgeLists) -> Result<()> {
        self.device.own_lists(&self.stream, &lists.slots)?;
        self.device.edges.write(&self.stream, &lists.slots, &lists.edges)
    }

    fn bypass(&mut self, slots: &[u32], masks: &[u32]) -> Result<Vec<u32>> {
        self.device.bypass(&self.stream, slots, masks)
    }
}
