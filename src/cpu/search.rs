//! One query on the graph: a walk on codes, then true distances for the rows left in doubt.

use super::geometry::Geometry;
use super::hit::{Hit, Nearest};
use super::router::Router;
use super::space::{Probe, Space};
use super::walk::with_walker;
use crate::graph::DEGREE;
use crate::plan::Walk;
use crate::vectors::Vectors;

/// Rows kept past the `k`-th even by the shortest walk, as their true order may differ.
const SPARE: usize = 8;

/// Up to `k` hits for the one row of `query`: fewer only if the walk reaches fewer rows.
pub(super) fn search(
    space: &Space<'_>,
    edges: &[[u32; DEGREE]],
    router: &Router,
    query: Vectors<'_>,
    rule: Walk,
    k: usize,
) -> Vec<Hit> {
    let (wide, mut code) = (query.wide_row(0), Vec::new());
    let query = Vectors::new(&wide, wide.len()).expect("a query has a valid dimension");
    let mut probe = space.query(query, 0, &mut code);
    with_walker(|walker| {
        loop {
            walker.start(&probe, router, rule.beam.max(k + SPARE));
            walker.walk(&probe, edges, rule, k);
            if probe.wary || !products_are_blurred(&probe, walker.hits()) {
                return rerank(&probe, walker.hits(), k);
            }
            probe.wary = true;
        }
    })
}

/// The share of the codes' errors that typically lies along any one direction.
fn typical_share(probe: &Probe<'_>) -> f32 {
    (probe.space().rows.dim() as f32).sqrt().recip()
}

/// Whether coding error, more than the data, ordered the farther half of `hits`. Other geometries
/// notice this row by row, but the size of one inner product says nothing.
fn products_are_blurred(probe: &Probe<'_>, hits: &[Hit]) -> bool {
    let (middle, last) = (hits[hits.len() / 2], hits[hits.len() - 1]);
    probe.space().geometry == Geometry::Dot
        && typical_share(probe) * probe.product_error(middle.slot()) > last.distance() - middle.distance()
}

fn rerank(probe: &Probe<'_>, hits: &[Hit], k: usize) -> Vec<Hit> {
    // About three standard deviations, and the bias of a squared error.
    let share = (2.0 * typical_share(probe) + 0.05).min(1.0);
    hits.iter().take(k + 1).for_each(|hit| probe.space().prefetch_row(hit.slot()));
    let mut nearest = Nearest::new(k);
    for hit in hits {
        if probe.at_least(hit.slot(), hit.distance(), share) <= nearest.limit {
            nearest.offer(Hit::new(hit.slot(), probe.distance(hit.slot()) as f32));
        }
    }
    nearest.into_sorted()
}
