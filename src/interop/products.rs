//! Edges for an export under the inner product. Ours join rows that are alike, long or short, but only long rows
//! win a query. A plain beam search is far faster if most edges lead to those.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::graph::{Contents, DEGREE, filled, padded};
use crate::index::{Index, SearchOptions};
use crate::types::{Plan, Result};

/// The rest of a list keeps its best edges, which serve queries that are unlike the rows.
const PRODUCT_EDGES: usize = 24;

/// Near misses make good edges too.
const EFFORT: f32 = 0.5;

const BATCH_ROWS: usize = 1 << 16;

/// Starts each list with the rows that its own row finds as a query. `contents` are those of `index`, and a row
/// that has been added since gets no edge.
pub(crate) fn link(index: &Index, contents: &mut Contents) -> Result<()> {
    let rows = contents.rows.view();
    let slot_of: HashMap<u64, u32> = contents.ids.iter().copied().zip(0..).collect();
    // A row may find itself.
    let options = SearchOptions::new(PRODUCT_EDGES + 1).plan(Plan::Graph).effort(EFFORT);
    let batches = contents.graph.edges.as_chunks_mut::<DEGREE>().0.chunks_mut(BATCH_ROWS);
    for (lists, first) in batches.zip((0..).step_by(BATCH_ROWS)) {
        let found = index.search(rows.slice(first..first + lists.len()), &options)?;
        lists.par_iter_mut().enumerate().for_each(|(at, list)| {
            let hits = found.ids(at).iter().filter_map(|id| slot_of.get(id).copied());
            let best = Vec::from_iter(hits.filter(|&slot| slot as usize != first + at).take(PRODUCT_EDGES));
            let own = filled(list).iter().filter(|slot| !best.contains(slot));
            *list = padded(best.iter().chain(own).copied());
        });
    }
    Ok(())
}
