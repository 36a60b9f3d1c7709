//! An index as an HNSW graph, which is what hnswlib and FAISS are given.

use std::ops::Range;

use rayon::prelude::*;

use super::levels::Levels;
use super::point::Point;
use crate::graph::{Contents, DEGREE, List, NO_EDGE, filled, mask};
use crate::types::room::repeated;
use crate::types::{Metric, Result};

/// Where rows have many dimensions, those libraries search fastest with longer lists than ours.
const BACK_EDGES: usize = 15;

/// Our edges, some that lead back, and one to the next slot. A search there has one start, from which it must reach
/// `k` rows.
pub(crate) const BASE_DEGREE: usize = DEGREE + BACK_EDGES + 1;

/// The beam with which the other library links later rows.
pub(crate) const BUILD_BEAM: u32 = 200;

pub(crate) struct Hierarchy {
    contents: Contents,
    pub metric: Metric,
    pub upper: Levels,
    /// Empty under the inner product, whose lists have theirs already.
    back: Vec<[u32; BACK_EDGES]>,
}

impl Hierarchy {
    /// `contents` has no removed row.
    pub fn build(contents: Contents, metric: Metric) -> Result<Self> {
        let back = if metric == Metric::InnerProduct { Vec::new() } else { back_edges(&contents)? };
        Ok(Self { upper: Levels::build(&contents, metric)?, back, contents, metric })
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
        let back = self.back.get(slot as usize).map_or(&[][..], |back| filled(back));
        list.extend(back.iter().filter(|to| !long.contains(to)));
        let next = Some((slot + 1) % self.slots().end).filter(|next| *next != slot && !list.contains(next));
        list.extend(next);
        list
    }
}

/// For each row, those that have it in their first places and that it has no edge to. The earliest places win.
fn back_edges(contents: &Contents) -> Result<Vec<[u32; BACK_EDGES]>> {
    const PLACES: usize = DEGREE / 2;
    let lists = contents.graph.edges.as_chunks::<DEGREE>().0;
    let one_way = |(from, list): (usize, &List)| {
        mask(&list[..PLACES], |to| !lists[to as usize].contains(&(from as u32)))
    };
    let mut masks = repeated(0, lists.len(), "the export")?;
    lists.par_iter().enumerate().map(one_way).collect_into_vec(&mut masks);
    let mut back = repeated([NO_EDGE; BACK_EDGES], lists.len(), "the export")?;
    for place in 0..PLACES {
        for (from, _) in masks.iter().enumerate().filter(|&(_, mask)| mask >> place & 1 == 1) {
            if let Some(free) = back[lists[from][place] as usize].iter_mut().find(|edge| **edge == NO_EDGE) {
                *free = from as u32;
            }
        }
    }
    Ok(back)
}
