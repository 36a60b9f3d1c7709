//! The CPU back end.

mod build;
mod codes;
mod geometry;
mod hit;
mod pages;
mod router;
mod scan;
mod search;
mod simd;
mod space;
#[cfg(test)]
mod tests;
mod walk;

use std::sync::Arc;

use rayon::prelude::*;

use self::codes::Codes;
use self::geometry::Geometry;
use self::hit::Hit;
use self::router::Router;
use self::space::Space;
use crate::contents::{Contents, Settings};
use crate::plan::{Request, Walk};
use crate::selection::Selection;
use crate::{Backend, BuildOptions, Metric, Neighbors, Plan, Result, Vectors};

/// The rows that a scan covers in the time that a walk takes to expand one.
const ROWS_PER_STEP: usize = 100;

pub(crate) struct CpuIndex {
    contents: Arc<Contents>,
    metric: Metric,
    codes: Codes,
    router: Router,
}

impl CpuIndex {
    pub fn build(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<(Self, f32)> {
        rows.check_values("row")?;
        Ok((Self::derive(Arc::new(build::build(ids, rows, options)), options.metric), 1.0))
    }

    pub fn new(contents: Arc<Contents>, settings: &Settings) -> Self {
        Self::derive(contents, settings.metric)
    }

    fn derive(contents: Arc<Contents>, metric: Metric) -> Self {
        let codes = Codes::new(contents.rows.view(), Geometry::for_search(metric));
        let router = Router::new(&Space::new(contents.rows.view(), &codes), &contents.graph.entries);
        Self { contents, metric, codes, router }
    }

    pub fn search(&self, queries: Vectors<'_>, request: &Request, among: Option<&Selection>) -> Neighbors {
        assert!(among.is_none(), "the CPU back end takes no selection yet");
        let rows = self.contents.ids.len();
        let (k, rule) = (request.k.min(rows), request.walk(self.metric, rows, ROWS_PER_STEP));
        let plan = if rule.is_some() { Plan::Graph } else { Plan::Exact };
        let mut found = Neighbors::unfilled(queries.len(), k, Backend::Cpu, plan);
        if k == 0 || queries.is_empty() {
            return found;
        }
        let tile = if rule.is_some() { 1 } else { scan::TILE };
        let tiles = queries.len().div_ceil(tile);
        let fill = |(at, (ids, distances)): (usize, (&mut [u64], &mut [f32]))| {
            let queries = queries.slice(at * tile..at * tile + ids.len() / k);
            let hits = match rule {
                Some(rule) => self.walk(queries, rule, k),
                None => {
                    let parts = rayon::current_num_threads().div_ceil(tiles);
                    scan::scan(&self.space(), queries, k, parts).concat()
                }
            };
            for (at, hit) in hits.iter().enumerate() {
                (ids[at], distances[at]) = (self.contents.ids[hit.slot() as usize], hit.distance());
            }
        };
        if tiles == 1 {
            fill((0, (&mut found.ids, &mut found.distances)));
        } else {
            let room = found.ids.par_chunks_mut(tile * k).zip(found.distances.par_chunks_mut(tile * k));
            room.enumerate().for_each(fill);
        }
        found.counts.fill(k as u32);
        found
    }

    pub fn append(&self, _ids: &[u64], _rows: Vectors<'_>) -> Self {
        unimplemented!("the CPU back end takes no new rows yet")
    }

    pub fn fetch(&self, slots: &[u32], rows: &mut [u8]) {
        let stored = self.contents.rows.view();
        let places = rows.par_chunks_exact_mut(stored.row_bytes()).zip(slots);
        places.for_each(|(to, &slot)| {
            to.copy_from_slice(stored.slice(slot as usize..slot as usize + 1).bytes())
        });
    }

    pub fn ids(&self) -> &[u64] {
        &self.contents.ids
    }

    pub fn contents(&self) -> Arc<Contents> {
        Arc::clone(&self.contents)
    }

    /// Exactly `k` hits for one query: a walk that is stranded with fewer gives way to a scan.
    fn walk(&self, query: Vectors<'_>, rule: Walk, k: usize) -> Vec<Hit> {
        let (space, edges) = (self.space(), self.contents.graph.edges.as_chunks().0);
        let hits = search::search(&space, edges, &self.router, query, rule, k);
        if hits.len() == k { hits } else { scan::scan(&space, query, k, 1).concat() }
    }

    fn space(&self) -> Space<'_> {
        Space::new(self.contents.rows.view(), &self.codes)
    }
}
