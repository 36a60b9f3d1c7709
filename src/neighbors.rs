//! The answer to a batch of queries.

use std::ops::Range;

use crate::device::Backend;
use crate::plan::Plan;

/// Each query's hits, nearest first. A query may have fewer than `k`: no hit is made up.
#[derive(Clone, Debug, PartialEq)]
pub struct Neighbors {
    /// Room for `width` hits a query, of which the first `counts[query]` are filled.
    pub(crate) ids: Vec<u64>,
    pub(crate) distances: Vec<f32>,
    pub(crate) counts: Vec<u32>,
    pub(crate) width: usize,
    pub(crate) backend: Backend,
    pub(crate) plan: Plan,
}

impl Neighbors {
    /// Room for `width` hits for each of `queries`, with none filled.
    pub(crate) fn unfilled(queries: usize, width: usize, backend: Backend, plan: Plan) -> Self {
        let (ids, distances) = (vec![u64::MAX; queries * width], vec![f32::INFINITY; queries * width]);
        Self { ids, distances, counts: vec![0; queries], width, backend, plan }
    }

    /// The answers to some of the queries.
    pub(crate) fn part(&self, queries: Range<usize>) -> Self {
        let hits = queries.start * self.width..queries.end * self.width;
        let (ids, distances) = (self.ids[hits.clone()].to_vec(), self.distances[hits].to_vec());
        Self { ids, distances, counts: self.counts[queries].to_vec(), ..*self }
    }

    /// Takes `found`, which is no wider, as the answers to `queries`.
    pub(crate) fn scatter(&mut self, queries: &[usize], found: &Self) {
        for (from, &to) in queries.iter().enumerate() {
            let (ids, first) = (found.ids(from), to * self.width);
            self.ids[first..][..ids.len()].copy_from_slice(ids);
            self.distances[first..][..ids.len()].copy_from_slice(found.distances(from));
            self.counts[to] = ids.len() as u32;
        }
    }

    /// The number of queries answered.
    pub fn num_queries(&self) -> usize {
        self.counts.len()
    }

    /// The ids of one query's hits. Panics if there is no such query.
    pub fn ids(&self, query: usize) -> &[u64] {
        &self.ids[self.hits(query)]
    }

    /// The distances of those hits, computed from the stored rows. Panics if there is no such query.
    pub fn distances(&self, query: usize) -> &[f32] {
        &self.distances[self.hits(query)]
    }

    /// The back end that answered.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// How the hits were found.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    fn hits(&self, query: usize) -> Range<usize> {
        let first = query * self.width;
        // A faulty GPU may give any count, and `doctor` must live to say so.
        first..first + self.width.min(self.counts[query] as usize)
    }
}
