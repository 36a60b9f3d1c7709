//! Makes the next snapshot, at a cost that follows what changes. The old one stays as it is.

use std::sync::Arc;

use rayon::prelude::*;

use super::build::{Draft, Linker, Route, bypassed, make_findable};
use super::index::{CpuIndex, Routed};
use super::search::{Router, Space};
use crate::distance::Geometry;
use crate::graph::{
    Adjacency, Catalog, DEGREE, EdgeLists, Editor, HostEdges, List, Stored, distinct, filled,
};
use crate::types::room::check_room;
use crate::types::{Metric, Result, Rows, Stage, Vectors};
use crate::util::{Life, SlotSet};

/// The most that linking holds for each new row: its candidates.
const LINKING_BYTES: usize = 4096;

pub(crate) struct CpuEdit {
    /// Its edges and entries are the draft's.
    index: CpuIndex,
    draft: Draft,
}

impl CpuEdit {
    pub fn new(old: &CpuIndex) -> Self {
        let CpuIndex { stored, metric, searched, inverted, hubs, drift, .. } = old;
        let index = CpuIndex {
            stored: stored.share(),
            metric: *metric,
            searched: searched.clone(),
            inverted: inverted.clone(),
            hubs: hubs.clone(),
            drift: *drift,
            _life: None,
        };
        Self { index, draft: Draft::new(stored.edges.clone(), stored.entries.clone()) }
    }

    pub fn catalog_mut(&mut self) -> &mut Catalog {
        &mut self.index.stored.catalog
    }

    /// Moves to memory that no earlier snapshot shares.
    pub fn detach(&mut self) -> Result<()> {
        let CpuIndex { stored, searched, inverted, .. } = &mut self.index;
        stored.rows.detach()?;
        stored.catalog.detach()?;
        inverted.iter_mut().chain([searched]).try_for_each(|routed| routed.codes.detach())
    }

    pub fn remove(&mut self, slots: &[u32]) {
        self.index.drift.remove(slots.len(), self.catalog().live());
        self.catalog_mut().removed.extend(slots.iter().copied());
    }

    /// Puts `rows` in `slots`, which the catalog has filled, and links them. Gives the slots whose lists changed.
    ///
    /// # Safety
    /// As [`Catalog::fill`].
    pub unsafe fn put(
        &mut self,
        slots: &[u32],
        rows: Vectors<'_>,
        latest: &[u32],
        stage: Stage<'_>,
    ) -> Result<Vec<u32>> {
        self.prepare_linking()?;
        let pages = HostEdges::bytes_to_change(2 * DEGREE * slots.len(), self.catalog().len());
        check_room(&[slots.len() * LINKING_BYTES, pages], "the new rows' edges")?;
        let CpuIndex { stored, searched, inverted, hubs, drift, .. } = &mut self.index;
        // SAFETY: the caller's promise is the same.
        unsafe {
            stored.rows.write(slots, rows)?;
            inverted
                .iter_mut()
                .chain([&mut *searched])
                .try_for_each(|routed| routed.codes.write(slots, rows))?;
        }
        stored.catalog.removed.remove_all(slots);
        let radii = searched.codes.radii(slots.iter().copied());
        radii.clone().for_each(|(radius, _)| drift.add(radius, false));
        *hubs = hubs.and_among(radii);
        let earlier = self.draft.changed().len();
        self.with_linker(|mut linker| linker.link(slots, latest, stage))?;
        Ok(distinct(self.draft.changed()[earlier..].to_vec()))
    }

    pub fn fetch(&self, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), self.index.stored.rows.row_type())?;
        self.index.stored.rows.gather(slots, rows.bytes_mut()).map(|()| rows)
    }

    /// Also gives the slots whose lists changed, rising.
    pub fn finish(self, life: Life) -> Result<(CpuIndex, Vec<u32>)> {
        let Self { mut index, draft } = self;
        let (edges, entries, changed) = draft.finish();
        index.stored = Stored { edges, entries, ..index.stored };
        let live = index.stored.catalog.live();
        if index.drift.is_due(live) {
            match CpuIndex::new(index.stored.share(), index.metric, Stage::unwatched()) {
                Ok(refitted) => index = refitted,
                Err(error) => error
                    .unless_out_of_memory("fitting the codes again")
                    .map(|()| index.drift.put_off(live))?,
            }
        }
        Ok((CpuIndex { _life: Some(life), ..index }, distinct(changed)))
    }

    fn prepare_linking(&mut self) -> Result<()> {
        let CpuIndex { stored, inverted, metric, .. } = &mut self.index;
        if *metric == Metric::InnerProduct && inverted.is_none() {
            stored.entries = Arc::new(self.draft.entries().to_vec());
            *inverted = Some(Routed::new(stored, Geometry::Inverted, Stage::unwatched())?);
        }
        Ok(())
    }

    fn with_linker<T>(&mut self, work: impl FnOnce(Linker<'_>) -> Result<T>) -> Result<T> {
        self.prepare_linking()?;
        let CpuIndex { stored, searched, inverted, .. } = &mut self.index;
        stored.rows.with_set(|rows| {
            let searched = Route { space: Space::new(rows, &searched.codes), router: &mut searched.router };
            let (linked, products) = match inverted {
                Some(Routed { codes, router }) => {
                    (Route { space: Space::new(rows, codes), router }, Some(searched))
                }
                None => (searched, None),
            };
            work(Linker { linked, products, draft: &mut self.draft, catalog: &stored.catalog })
        })
    }
}

impl Editor for CpuEdit {
    fn catalog(&self) -> &Catalog {
        &self.index.stored.catalog
    }

    fn entries(&self) -> &[u32] {
        self.draft.entries()
    }

    fn hubs(&self) -> Vec<u32> {
        self.index.hubs.slots().collect()
    }

    fn add_entries(&mut self, slots: Vec<u32>) -> Result<()> {
        self.with_linker(|mut linker| {
            slots.iter().for_each(|&slot| _ = linker.draft.add_entry(slot));
            linker.route_to(&slots);
            Ok(())
        })
    }

    fn retire_starts(&mut self, doomed: &SlotSet, heirs: &[u32]) -> Result<()> {
        let CpuIndex { hubs, searched, .. } = &mut self.index;
        *hubs = hubs.without(doomed).and_among(searched.codes.radii(heirs.iter().copied()));
        self.with_linker(|mut linker| {
            linker.draft.drop_entries(doomed);
            for Route { space, router } in [&mut linker.linked].into_iter().chain(&mut linker.products) {
                **router = Router::new(space, linker.draft.entries()).into();
            }
            let entries = make_findable(&linker.linked.space, linker.linked.router, linker.draft, heirs);
            linker.route_to(&entries);
            Ok(())
        })
    }

    fn lists(&self, slots: Vec<u32>) -> Result<EdgeLists> {
        Ok(EdgeLists { edges: self.draft.edges().lists(&slots), slots })
    }

    fn set_lists(&mut self, lists: &EdgeLists) -> Result<()> {
        lists.slots.iter().zip(&lists.edges).for_each(|(&slot, list)| *self.draft.list_mut(slot) = *list);
        Ok(())
    }

    fn bypass(&mut self, slots: &[u32], masks: &[u32]) -> Result<Vec<u32>> {
        check_room(&[2 * HostEdges::bytes_to_change(slots.len(), self.catalog().len())], "the edges")?;
        let edges: Vec<List> = self.with_linker(|linker| {
            let bypass = |(&slot, &mask)| bypassed(&linker, slot, mask);
            Ok(slots.par_iter().zip(masks).with_min_len(16).map(bypass).collect())
        })?;
        let lengths = edges.iter().map(|list| filled(list).len() as u32).collect();
        self.set_lists(&EdgeLists { slots: slots.to_vec(), edges }).map(|()| lengths)
    }
}
