//! Builds a graph. Each parallel step reads only what earlier steps wrote, so the result does not
//! depend on the number of threads.

mod insert;
mod order;
mod products;
mod prune;
mod repair;

use rayon::prelude::*;

use super::codes::Codes;
use super::geometry::Geometry;
use super::space::Space;
use crate::contents::Contents;
use crate::graph::{DEGREE, Graph, NO_EDGE, spread_entries};
use crate::vectors::Rows;
use crate::{BuildOptions, Vectors};

/// Leaves a place in each list for repairs.
const KEPT: usize = DEGREE - 1;

/// The later copies of itself that a repeated row links to.
const COPY_EDGES: usize = 2;

pub(super) fn build(ids: Option<&[u64]>, input: Vectors<'_>, options: &BuildOptions) -> Contents {
    let geometry = Geometry::for_build(options.metric);
    let order = order::Order::new(input, geometry, options.seed);
    let mut rows = Rows::zeroed(input.len(), input.dim(), input.element());
    (rows.bytes_mut().par_chunks_mut(input.row_bytes()).zip(&order.rows))
        .for_each(|(to, &row)| to.copy_from_slice(input.slice(row as usize..row as usize + 1).bytes()));
    let ids = order.rows.iter().map(|&row| ids.map_or(row.into(), |ids| ids[row as usize])).collect();
    let _ = options.progress.report(0.05);

    let codes = Codes::new(rows.view(), geometry);
    let space = Space::new(rows.view(), &codes);
    let report = |share: f32| drop(options.progress.report(0.05 + 0.85 * share));
    let mut edges = insert::link(&space, &order.originals, report);
    let mut entries = spread_entries(input.len());
    if geometry == Geometry::Inverted {
        products::link(rows.view(), &order.originals, &mut edges, &entries);
    }
    link_copies(&mut edges, &order.originals);
    repair::make_findable(&space, &order.originals, &mut edges, &mut entries);
    repair::make_reachable(&space, &mut edges, &entries);
    Contents { rows, ids, graph: Graph { edges: edges.into_flattened(), entries } }
}

/// Joins each row's copies in a ring. They share the original's edges, so a walk can leave from any.
fn link_copies(edges: &mut [[u32; DEGREE]], originals: &[u32]) {
    let ends = originals.iter().skip(1).copied().chain([edges.len() as u32]);
    for (&first, end) in originals.iter().zip(ends).filter(|&(&first, end)| end - first > 1) {
        // Under the inner product, the original may link to its copies already.
        let shared = edges[first as usize].into_iter().filter(|to| !(first..end).contains(to));
        for slot in first..end {
            let later = (slot + 1..end).take(COPY_EDGES);
            edges[slot as usize] =
                padded(later.chain((slot != first).then_some(first)).chain(shared.clone()));
        }
    }
}

/// The first `WIDTH` of `slots`, as one row's edges.
fn padded<const WIDTH: usize>(slots: impl IntoIterator<Item = u32>) -> [u32; WIDTH] {
    let mut list = [NO_EDGE; WIDTH];
    list.iter_mut().zip(slots).for_each(|(to, slot)| *to = slot);
    list
}

/// One row's edges, without the padding.
fn filled(list: &[u32]) -> &[u32] {
    &list[..list.partition_point(|&slot| slot != NO_EDGE)]
}
