//! The CPU back end.

mod append;
mod build;
mod codes;
mod effort;
mod geometry;
mod growing;
mod hit;
mod pages;
mod router;
mod scan;
mod search;
mod simd;
mod space;
mod stored;
#[cfg(test)]
mod tests;
mod walk;

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use self::append::Writer;
use self::codes::Codes;
use self::geometry::Geometry;
use self::router::Router;
use self::search::Course;
use self::space::Space;
use self::stored::Stored;
use crate::contents::{Contents, Settings};
use crate::plan::Request;
use crate::selection::Selection;
use crate::{Backend, BuildOptions, Metric, Neighbors, Plan, Result, Vectors};

/// The rows that a scan covers in the time that a walk takes to expand one.
const ROWS_PER_STEP: usize = 100;

pub(crate) struct CpuIndex {
    stored: Stored,
    metric: Metric,
    codes: Codes,
    router: Arc<Router>,
    /// What the append that made this index left for the next.
    writer: Mutex<Writer>,
}

impl CpuIndex {
    /// Also gives the default effort.
    pub fn build(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<(Self, f32)> {
        rows.check_values("row")?;
        let (contents, originals) = build::build(ids, rows, options)?;
        let index = Self::derive(Arc::new(contents), options.metric);
        let effort = index.default_effort(&originals, &options.progress)?;
        Ok((index, effort))
    }

    pub fn new(contents: Arc<Contents>, settings: &Settings) -> Self {
        Self::derive(contents, settings.metric)
    }

    fn derive(contents: Arc<Contents>, metric: Metric) -> Self {
        let codes = Codes::new(contents.rows.view(), Geometry::for_search(metric));
        let router = Router::new(&Space::new(contents.rows.view(), &codes), &contents.graph.entries).into();
        Self { stored: Stored::Whole(contents), metric, codes, router, writer: Mutex::default() }
    }

    pub fn search(&self, queries: Vectors<'_>, request: &Request, among: Option<&Selection>) -> Neighbors {
        let slots = self.ids().len();
        let allowed = among.map_or(slots, |among| among.len(slots));
        let course = match among {
            None => request.walk(self.metric, slots, ROWS_PER_STEP).map(Course::Plain),
            Some(among) => (request.sifted_walk(self.metric, slots, allowed, ROWS_PER_STEP))
                .map(|walk| Course::Sifted(walk, among)),
        };
        let plan = if course.is_some() { Plan::Graph } else { Plan::Exact };
        let width = request.k.min(slots);
        let k = request.k.min(allowed);
        let mut found = Neighbors::unfilled(queries.len(), width, Backend::Cpu, plan);
        if k == 0 || queries.is_empty() {
            return found;
        }
        let space = self.space();
        let tile = if course.is_some() { 1 } else { scan::TILE };
        let tiles = queries.len().div_ceil(tile);
        let fill = |(at, (ids, distances)): (usize, (&mut [u64], &mut [f32]))| {
            let queries = queries.slice(at * tile..at * tile + ids.len() / width);
            // A walk that cannot find `k` hits gives way to a scan.
            let walked = course.map(|course| self.walk(queries, course, k)).filter(|hits| hits.len() == k);
            let hits = walked.unwrap_or_else(|| {
                scan::scan(&space, queries, among, k, rayon::current_num_threads().div_ceil(tiles)).concat()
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

    fn space(&self) -> Space<'_> {
        Space::new(self.stored.rows(), &self.codes)
    }
}
