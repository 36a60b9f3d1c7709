//! An index as an HNSW graph, which is what hnswlib and FAISS are given.

use std::ops::Range;

use super::levels::Levels;
use super::point::Point;
use crate::graph::{Contents, DEGREE, filled};
use crate::types::{Metric, Result};

/// Our edges, and one to the next slot. A search there has one start, from which it must reach `k` rows.
pub(crate) const BASE_DEGREE: usize = DEGREE + 1;

/// The beam with which the other library links later rows.
pub(crate) const BUILD_BEAM: u32 = 200;

pub(crate) struct Hierarchy {
    contents: Contents,
    pub metric: Metric,
    pub upper: Levels,
}

impl Hierarchy {
    /// `contents` has no removed row.
    pub fn build(contents: Contents, metric: Metric) -> Result<Self> {
        Ok(Self { upper: Levels::build(&contents, metric)?, contents, metric })
    }

    pub fn dim(&self) -> usize {
        self.contents.rows.view().dim()
    }

    pub fn ids(&self) -> &[u64] {
        &self.contents.ids
    }

    pub fn slots(&self) -> Range<u32> {
        0..self.ids().len() as u32
    }

    /// Both libraries take the cosine as the inner product of rows of unit length.
    pub fn point(&self, slot: u32) -> Point<'_> {
        Point::new(self.contents.rows.view(), slot, self.metric)
    }

    /// A row of the next level brings its long edges down, in the place of its worst. A GPU's graph has few
    /// between clusters, and a search that starts in just one must be able to leave it.
    pub fn base_list(&self, slot: u32) -> Vec<u32> {
        let own = filled(&self.contents.graph.edges[slot as usize * DEGREE..][..DEGREE]);
        let best = own.len().min(DEGREE / 2);
        let long = self.upper.lists_of(slot).next().unwrap_or_default();
        let mut list = own.to_vec();
        list.splice(best..best, long.iter().copied().filter(|to| !own.contains(to)));
        list.truncate(DEGREE);
        let next = Some((slot + 1) % self.slots().end).filter(|next| *next != slot && !list.contains(next));
        list.extend(next);
        list
    }
}
