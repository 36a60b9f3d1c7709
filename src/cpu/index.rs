//! One immutable snapshot in host memory.

use std::sync::Arc;

use rayon::prelude::*;

use super::build::build;
use super::search::scan::{self, Among};
use super::search::{GraphView, Hit, Router, Space};
use super::storage::Codes;
use crate::distance::Geometry;
use crate::graph::{Drift, Hubs, Labels, Stored};
use crate::rows::HostRows;
use crate::search::{Request, ScanSpeed, Selection};
use crate::types::{Backend, BuildOptions, Metric, Neighbors, Plan, Result, Rows, Stage, Vectors};
use crate::util::Life;

const SCAN_SPEED: ScanSpeed = ScanSpeed { planned: 100, fallback: 100 };

pub(crate) struct CpuIndex {
    pub stored: Stored,
    pub metric: Metric,
    pub searched: Routed,
    /// Under the inner product, the geometry that rows are linked in. The first write makes it.
    pub inverted: Option<Routed>,
    pub hubs: Hubs,
    pub drift: Drift,
    pub _life: Option<Life>,
}

/// The codes for a geometry, and the way into the graph under it.
#[derive(Clone)]
pub(crate) struct Routed {
    pub codes: Codes,
    pub router: Arc<Router>,
}

impl Routed {
    /// As [`Codes::new`].
    pub fn new(stored: &Stored, geometry: Geometry, stage: Stage<'_>) -> Result<Self> {
        let codes = Codes::new(&stored.rows, Some(&stored.catalog), geometry, stage)?;
        let router =
            stored.rows.with_set(|rows| Ok(Router::new(&Space::new(rows, &codes), &stored.entries)))?;
        Ok(Self { codes, router: router.into() })
    }
}

impl CpuIndex {
    pub fn build(
        rows: HostRows,
        labels: Labels<'_>,
        options: &BuildOptions,
        stage: Stage<'_>,
    ) -> Result<Self> {
        Self::new(build(rows, labels, options, stage.part(0.0, 0.98))?, options.metric, stage.part(0.98, 1.0))
    }

    /// As [`Codes::new`].
    pub fn new(stored: Stored, metric: Metric, stage: Stage<'_>) -> Result<Self> {
        let searched = Routed::new(&stored, Geometry::for_search(metric), stage)?;
        let live = stored.catalog.live();
        let radii = searched
            .codes
            .radii((0..stored.catalog.len() as u32).filter(|&slot| stored.catalog.is_live(slot)));
        let drift = Drift::among(radii.clone().map(|(radius, _)| radius), live);
        let hubs =
            Some(radii).filter(|_| metric != Metric::InnerProduct).map(|radii| Hubs::among(radii, live));
        let hubs = hubs.unwrap_or_default();
        Ok(Self { stored, metric, searched, inverted: None, hubs, drift, _life: None })
    }

    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: &Selection,
    ) -> Result<Neighbors> {
        let codes = &self.searched.codes;
        self.stored.rows.with_set(|rows| self.search_in(Space::new(rows, codes), queries, request, selection))
    }

    fn search_in(
        &self,
        space: Space<'_>,
        queries: Vectors<'_>,
        request: &Request,
        selection: &Selection,
    ) -> Result<Neighbors> {
        let Stored { catalog, edges, .. } = &self.stored;
        let in_graph = catalog.len() - catalog.vacant.len();
        let metric = self.stored.rows.row_type().metric_as_given(self.metric);
        let Some(walk) = request.walk(metric, in_graph, selection.extent, SCAN_SPEED) else {
            return self.scan(&space, queries, selection, request.k);
        };
        let k = request.k.min(catalog.live());
        let mut found = Neighbors::unfilled(queries.len(), k, Backend::Cpu, Plan::Graph)?;
        let graph = GraphView { space, router: &self.searched.router, hubs: &self.hubs, edges, catalog };
        self.answer_in_tiles(queries, 1, &mut found, |query| {
            Vec::from_iter(graph.walk(query, &walk, selection, k))
        });
        // Together, so that they share each pass over the rows.
        let given_up: Vec<usize> = (0..queries.len()).filter(|&query| found.counts[query] == 0).collect();
        if !given_up.is_empty() {
            found.scatter(
                &given_up,
                &self.scan(&space, Rows::gather(queries, &given_up)?.view(), selection, k)?,
            );
        }
        Ok(found)
    }

    fn scan(
        &self,
        space: &Space<'_>,
        queries: Vectors<'_>,
        selection: &Selection,
        k: usize,
    ) -> Result<Neighbors> {
        let catalog = &self.stored.catalog;
        let listed = selection.is_sparse(catalog).then(|| selection.listed_on_host(catalog)).transpose()?;
        let listed = listed.as_ref().and_then(|listed| listed.on_host.as_deref());
        let k = k.min(listed.map_or(catalog.live(), <[u32]>::len));
        let mut found = Neighbors::unfilled(queries.len(), k, Backend::Cpu, Plan::Exact)?;
        if k > 0 && !queries.is_empty() {
            let among = Among { listed, allows: &|slot| selection.has(catalog, slot) };
            let parts = rayon::current_num_threads().div_ceil(queries.len().div_ceil(scan::TILE));
            self.answer_in_tiles(queries, scan::TILE, &mut found, |tile| {
                scan::scan(space, tile, among, k, parts)
            });
        }
        Ok(found)
    }

    /// `answer` gives the hits of up to `tile` queries, or leaves them unanswered.
    fn answer_in_tiles(
        &self,
        queries: Vectors<'_>,
        tile: usize,
        found: &mut Neighbors,
        answer: impl Fn(Vectors<'_>) -> Vec<Vec<Hit>> + Sync,
    ) {
        type Room<'a> = ((&'a mut [u64], &'a mut [f32]), &'a mut [u32]);
        let Neighbors { ids, distances, counts, width, .. } = found;
        let width = *width;
        let fill = |(at, ((ids, distances), counts)): (usize, Room<'_>)| {
            let answers = answer(queries.slice(at * tile..at * tile + counts.len()));
            let room = ids.chunks_mut(width).zip(distances.chunks_mut(width)).zip(counts);
            for (hits, ((ids, distances), count)) in answers.iter().zip(room) {
                *count = hits.len() as u32;
                for (at, hit) in hits.iter().enumerate() {
                    ids[at] = self.stored.catalog.ids.get(hit.slot());
                    distances[at] = hit.distance();
                }
            }
        };
        match queries.len() {
            0 => {}
            len if len <= tile => fill((0, ((ids, distances), counts))),
            _ => {
                let room = ids.par_chunks_mut(tile * width).zip(distances.par_chunks_mut(tile * width));
                room.zip(counts.par_chunks_mut(tile)).enumerate().for_each(fill);
            }
        }
    }
}
