//! One immutable snapshot in host memory.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::build::build;
use super::search::{GraphView, Hit, Router, Space};
use super::storage::{Codes, Stored};
use crate::cpu::search::scan;
use crate::distance::Geometry;
use crate::graph::{Contents, EdgePool, Hubs, List, SpanningTree};
use crate::search::{Request, ScanSpeed, Selection};
use crate::types::{Backend, BuildOptions, Metric, Neighbors, Plan, Result, Rows, Vectors};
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
    pub fn build(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        rows.check_values("row")?;
        Self::new(Arc::new(build(ids, rows, options)?), options.metric)
    }

    pub fn new(contents: Arc<Contents>, metric: Metric) -> Result<Self> {
        let codes = Codes::new(contents.rows.view(), Geometry::for_search(metric))?;
        let router = Router::new(&Space::new(contents.rows.view(), &codes), &contents.graph.entries).into();
        let from_centre = codes.scales.iter().map(|scale| scale.squared);
        let hubs = if metric == Metric::InnerProduct { Hubs::default() } else { Hubs::among(from_centre) };
        Ok(Self { stored: Stored::Whole(contents), metric, codes, router, hubs, writer: PerProcess::empty() })
    }

    pub fn search(
        &self,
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
            self.scan(queries, selection, k, &mut found);
            return Ok(found);
        };
        self.answer_in_tiles(queries, 1, k, &mut found, |query| {
            self.graph().walk(query, &walk, selection, k)
        });
        // Together, so that they share each pass over the rows.
        let given_up: Vec<usize> = (0..queries.len()).filter(|&query| found.counts[query] == 0).collect();
        if !given_up.is_empty() {
            let mut scanned = Neighbors::unfilled(given_up.len(), k, Backend::Cpu, Plan::Exact)?;
            self.scan(Rows::gather(queries, &given_up)?.view(), selection, k, &mut scanned);
            found.scatter(&given_up, &scanned);
        }
        Ok(found)
    }

    fn scan(&self, queries: Vectors<'_>, selection: Option<&Selection>, k: usize, found: &mut Neighbors) {
        let parts = rayon::current_num_threads().div_ceil(queries.len().div_ceil(scan::TILE));
        let scan =
            |queries: Vectors<'_>| Some(scan::scan(&self.space(), queries, selection, k, parts).concat());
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

    pub fn contents(&self) -> Result<Arc<Contents>> {
        self.stored.contents()
    }

    pub fn graph(&self) -> GraphView<'_> {
        GraphView { space: self.space(), router: &self.router, hubs: &self.hubs, edges: self.stored.edges() }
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
