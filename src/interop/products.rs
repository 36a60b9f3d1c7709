//! Edges for an export under the inner product. Ours join rows that are alike, long or short, but only long rows
//! win a query. A plain beam search is far faster if most edges lead to those.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::graph::{Contents, DEGREE, List, NO_EDGE, filled, padded};
use crate::index::{Index, SearchOptions};
use crate::types::room::repeated;
use crate::types::{Plan, Result};

/// A list starts with this many of the rows that its own row finds as a query.
const FORWARD: usize = 20;

/// Then come the best of the rows that found it. Where too few did, it keeps its own best edges, which serve
/// queries that are unlike the rows.
const BACKWARD: usize = 8;

/// Near misses make good edges too.
const EFFORT: f32 = 0.7;

const BATCH_ROWS: usize = 1 << 16;

/// `contents` are those of `index`. A row that has been added since gets no edge.
pub(crate) fn link(index: &Index, contents: &mut Contents) -> Result<()> {
    let rows = contents.rows.view();
    let slot_of: HashMap<u64, u32> = contents.ids.iter().copied().zip(0..).collect();
    let mut hits: Vec<List> = repeated([NO_EDGE; DEGREE], rows.len(), "the export")?;
    // With their distances, nearest first.
    let mut finders = repeated([(f32::INFINITY, NO_EDGE); BACKWARD], rows.len(), "the export")?;
    // A row may find itself.
    let options = SearchOptions::new(DEGREE + 1).plan(Plan::Graph).effort(EFFORT);
    for first in (0..rows.len()).step_by(BATCH_ROWS) {
        let batch = first..rows.len().min(first + BATCH_ROWS);
        let found = index.search(rows.slice(batch.clone()), &options)?;
        let others = |own: usize| {
            let pairs =
                found.pairs(own - first).filter_map(|(id, distance)| Some((distance, *slot_of.get(&id)?)));
            Vec::from_iter(pairs.filter(|&(_, slot)| slot as usize != own))
        };
        for (own, others) in batch.clone().zip(batch.into_par_iter().map(others).collect::<Vec<_>>()) {
            hits[own] = padded(others.iter().map(|&(_, slot)| slot));
            for &(distance, slot) in others.iter().take(FORWARD) {
                let best = &mut finders[slot as usize];
                if distance < best[BACKWARD - 1].0 {
                    best[BACKWARD - 1] = (distance, own as u32);
                    best.sort_by(|a, b| a.0.total_cmp(&b.0));
                }
            }
        }
    }
    let lists = contents.graph.edges.as_chunks_mut::<DEGREE>().0;
    lists.par_iter_mut().zip(hits).zip(finders).for_each(|((list, hits), finders)| {
        let backward = joined([&finders.map(|(_, slot)| slot), list]);
        *list = joined([&hits[..FORWARD], &backward[..BACKWARD], &hits[FORWARD..], list]);
    });
    Ok(())
}

/// The first distinct edges of `lists`.
fn joined<const COUNT: usize>(lists: [&[u32]; COUNT]) -> List {
    let mut all = Vec::new();
    for &slot in lists.into_iter().flat_map(filled) {
        if all.len() < DEGREE && !all.contains(&slot) {
            all.push(slot);
        }
    }
    padded(all)
}
