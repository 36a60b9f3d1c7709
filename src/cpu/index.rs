//! One immutable snapshot in host memory.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::build::build;
use super::search::{GraphView, Hit, Router, Space};
use super::storage::Codes;
use crate::cpu::search::scan;
use crate::distance::Geometry;
use crate::graph::{EdgePool, Hubs, List, SpanningTree, Stored};
use crate::rows::HostRows;
use crate::search::{Request, ScanSpeed, Selection};
use crate::types::{Backend, BuildOptions, Metric, Neighbors, Plan, Result, Rows, Stage, Vectors};
use crate::util::PerProcess;

const SCAN_SPEED: ScanSpeed = ScanSpeed { planned: 100, fallback: 100 };

pub(crate) struct CpuIndex {
    pub stored: Stored,
    pub metric: Metric,
    pub codes: Codes,
    pub router: Arc<Router>,
    pub hubs: Hubs,
    /// What the append that made this index left for the next.
    pub writer: PerProcess<Mutex<Writer>>,
}

impl CpuIndex {
    pub fn build(
        rows: HostRows,
        ids: Option<&[u64]>,
        options: &BuildOptions,
        stage: Stage<'_>,
    ) -> Result<Self> {
        Self::new(build(rows, ids, options, stage.part(0.0, 0.98))?, options.metric, stage.part(0.98, 1.0))
    }

    pub fn new(stored: Stored, metric: Metric, stage: Stage<'_>) -> Result<Self> {
        let codes = Codes::new(&stored.rows, Geometry::for_search(metric), stage)?;
        let router =
            stored.rows.with_set(|rows| Ok(Router::new(&Space::new(rows, &codes), &stored.entries)))?;
        let from_centre = codes.scales.iter().map(|scale| scale.squared);
        let hubs = if metric == Metric::InnerProduct { Hubs::default() } else { Hubs::among(from_centre) };
        Ok(Self { stored, metric, codes, router: router.into(), hubs, writer: PerProcess::empty() })
    }

    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Selection>,
    ) -> Result<Neighbors> {
        self.stored
            .rows
            .with_set(|rows| self.search_in(Space::new(rows, &self.codes), queries, request, selection))
    }

    fn search_in(
        &self,
        space: Space<'_>,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Selection>,
    ) -> Result<Neighbors> {
        let slots = self.ids().len();
        let allowed = selection.map_or(slots, |selection| selection.len(slots));
        let walk = match selection {
            None => request.walk(self.metric, slots, SCAN_SPEED),
            Some(_) => request.filtered_walk(self.metric, slots, allowed, SCAN_SPEED),
        };
        let plan = if walk.is_some() { Plan::Graph } else { Plan::Exact };
        let k = request.k.min(allowed);
        let mut found = Neighbors::unfilled(queries.len(), request.k.min(slots), Backend::Cpu, plan)?;
        if k == 0 || queries.is_empty() {
            return Ok(found);
        }
        let Some(walk) = walk else {
            self.scan(&space, queries, selection, k, &mut found);
            return Ok(found);
        };
        let graph = GraphView { space, router: &self.router, hubs: &self.hubs, edges: &self.stored.edges };
        self.answer_in_tiles(queries, 1, k, &mut found, |query| graph.walk(query, &walk, selection, k));
        // Together, so that they share each pass over the rows.
        let given_up: Vec<usize> = (0..queries.len()).filter(|&query| found.counts[query] == 0).collect();
        if !given_up.is_empty() {
            let mut scanned = Neighbors::unfilled(given_up.len(), k, Backend::Cpu, Plan::Exact)?;
            self.scan(&space, Rows::gather(queries, &given_up)?.view(), selection, k, &mut scanned);
            found.scatter(&given_up, &scanned);
        }
        Ok(found)
    }

    fn scan(
        &self,
        space: &Space<'_>,
        queries: Vectors<'_>,
        selection: Option<&Selection>,
        k: usize,
        found: &mut Neighbors,
    ) {
        let parts = rayon::current_num_threads().div_ceil(queries.len().div_ceil(scan::TILE));
        let scan = |queries: Vectors<'_>| Some(scan::scan(space, queries, selection, k, parts).concat());
        self.answer_in_tiles(queries, scan::TILE, k, found, scan);
    }

    /// `answer` gives `k` hits for each of up to `tile` queries, end to end, or leaves them unanswered.
    fn answer_in_tiles(
        &self,
        queries: Vectors<'_>,
        tile: usize,
        k: usize,
        found: &mut Neighbors,
        answer: impl Fn(Vectors<'_>) -> Option<Vec<Hit>> + Sync,
    ) {
        type Room<'a> = ((&'a mut [u64], &'a mut [f32]), &'a mut [u32]);
        let Neighbors { ids, distances, counts, width, .. } = found;
        let width = *width;
        let fill = |(at, ((ids, distances), counts)): (usize, Room<'_>)| {
            let Some(hits) = answer(queries.slice(at * tile..at * tile + counts.len())) else { return };
            counts.fill(k as u32);
            let room = ids.chunks_mut(width).zip(distances.chunks_mut(width));
            for (hits, (ids, distances)) in hits.chunks(k).zip(room) {
                for (at, hit) in hits.iter().enumerate() {
                    ids[at] = self.ids()[hit.slot() as usize];
                    distances[at] = hit.distance();
                }
            }
        };
        if queries.len() <= tile {
            fill((0, ((ids, distances), counts)));
        } else {
            let room = ids.par_chunks_mut(tile * width).zip(distances.par_chunks_mut(tile * width));
            room.zip(counts.par_chunks_mut(tile)).enumerate().for_each(fill);
        }
    }

    pub fn ids(&self) -> &[u64] {
        &self.stored.ids
    }
}

/// What each append hands to the next, so that only the first has to look at every slot.
#[derive(Default)]
pub(crate) struct Writer {
    pub edge_pool: EdgePool<Vec<List>>,
    pub tree: Option<SpanningTree>,
    /// Codes and a router for the geometry that rows are linked in, unless it is the one searched in.
    pub inverted: Option<(Codes, Arc<Router>)>,
}
