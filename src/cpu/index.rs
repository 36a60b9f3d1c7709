//! One immutable snapshot in host memory.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::search::{GraphView, Router, Space, Traversal};
use super::storage::{Codes, Stored};
use crate::cpu::search::scan;
use crate::distance::Geometry;
use crate::graph::{Contents, EdgePool, List, Settings, SpanningTree};
use crate::search::{Request, Selection};
use crate::types::{Backend, Metric, Neighbors, Plan, Vectors};

/// The rows that a scan covers in the time that a walk takes to expand one.
pub(crate) const ROWS_PER_STEP: usize = 100;

pub(crate) struct CpuIndex {
    pub stored: Stored,
    pub metric: Metric,
    pub codes: Codes,
    pub router: Arc<Router>,
    /// What the append that made this index left for the next.
    pub writer: Mutex<Writer>,
}

impl CpuIndex {
    pub fn new(contents: Arc<Contents>, settings: &Settings) -> Self {
        Self::derive(contents, settings.metric)
    }

    pub fn derive(contents: Arc<Contents>, metric: Metric) -> Self {
        let codes = Codes::new(contents.rows.view(), Geometry::for_search(metric));
        let router = Router::new(&Space::new(contents.rows.view(), &codes), &contents.graph.entries).into();
        Self { stored: Stored::Whole(contents), metric, codes, router, writer: Mutex::default() }
    }

    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Selection>,
    ) -> Neighbors {
        let slots = self.ids().len();
        let allowed = selection.map_or(slots, |selection| selection.len(slots));
        let traversal = match selection {
            None => request.walk(self.metric, slots, ROWS_PER_STEP).map(Traversal::Plain),
            Some(selection) => (request.filtered_walk(self.metric, slots, allowed, ROWS_PER_STEP))
                .map(|walk| Traversal::Filtered(walk, selection)),
        };
        let plan = if traversal.is_some() { Plan::Graph } else { Plan::Exact };
        let width = request.k.min(slots);
        let k = request.k.min(allowed);
        let mut found = Neighbors::unfilled(queries.len(), width, Backend::Cpu, plan);
        if k == 0 || queries.is_empty() {
            return found;
        }
        let space = self.space();
        let tile = if traversal.is_some() { 1 } else { scan::TILE };
        let tiles = queries.len().div_ceil(tile);
        let fill = |(at, (ids, distances)): (usize, (&mut [u64], &mut [f32]))| {
            let queries = queries.slice(at * tile..at * tile + ids.len() / width);
            // A walk that cannot find `k` hits gives way to a scan.
            let walked = traversal
                .map(|traversal| self.graph().walk(queries, traversal, k))
                .filter(|hits| hits.len() == k);
            let hits = walked.unwrap_or_else(|| {
                scan::scan(&space, queries, selection, k, rayon::current_num_threads().div_ceil(tiles))
                    .concat()
            });
            let room = ids.chunks_mut(width).zip(distances.chunks_mut(width));
            for (hits, (ids, distances)) in hits.chunks(k).zip(room) {
                for (at, hit) in hits.iter().enumerate() {
                    ids[at] = self.ids()[hit.slot() as usize];
                    distances[at] = hit.distance();
                }
            }
        };
        if tiles == 1 {
            fill((0, (&mut found.ids, &mut found.distances)));
        } else {
            let room =
                found.ids.par_chunks_mut(tile * width).zip(found.distances.par_chunks_mut(tile * width));
            room.enumerate().for_each(fill);
        }
        found.counts.fill(k as u32);
        found
    }

    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) {
        let stored = self.stored.rows();
        let places = rows.par_chunks_exact_mut(stored.row_bytes()).zip(slots).with_min_len(1024);
        places.for_each(|(to, &slot)| {
            to.copy_from_slice(stored.slice(slot as usize..slot as usize + 1).bytes())
        });
    }

    pub fn ids(&self) -> &[u64] {
        self.stored.ids()
    }

    pub fn contents(&self) -> Arc<Contents> {
        self.stored.contents()
    }

    pub fn graph(&self) -> GraphView<'_> {
        GraphView { space: self.space(), router: &self.router, edges: self.stored.edges() }
    }

    pub fn space(&self) -> Space<'_> {
        Space::new(self.stored.rows(), &self.codes)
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
