//! One query on the graph: a walk on codes, then true distances for the rows that the codes cannot rule out.

use super::hit::{Hit, Nearest};
use super::router::Router;
use super::space::{Scorer, Space};
use super::walk::{Walker, with_walker};
use crate::distance::Geometry;
use crate::graph::List;
use crate::search::{FilteredWalk, Selection, Walk};
use crate::types::Vectors;

/// Rows kept past the `k`-th even by the shortest walk, as their true order may differ.
const SPARE: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Traversal<'a> {
    Plain(Walk),
    /// Never steps on the slot.
    Around(Walk, u32),
    /// Steps on any slot, but returns only those in the selection.
    Filtered(FilteredWalk, &'a Selection),
}

/// What a walk reads of an index.
pub(crate) struct GraphView<'a> {
    pub space: Space<'a>,
    pub router: &'a Router,
    pub edges: &'a [List],
}

impl GraphView<'_> {
    /// Up to `k` hits for the one row of `query`: fewer only if the walk cannot vouch for so many.
    pub fn walk(&self, query: Vectors<'_>, traversal: Traversal<'_>, k: usize) -> Vec<Hit> {
        let wide = query.wide_row(0);
        let mut code = Vec::new();
        let query = Vectors::new(&wide, wide.len()).expect("a query has a valid dimension");
        let mut scorer = self.space.query(query, 0, &mut code);
        with_walker(|walker| {
            loop {
                let vouched = self.follow(walker, &scorer, traversal, k);
                if !scorer.exact && products_are_too_coarse(&scorer, walker.hits()) {
                    scorer.exact = true;
                    continue;
                }
                return match traversal {
                    _ if !vouched => Vec::new(),
                    Traversal::Filtered(_, selection) => {
                        rerank(&scorer, walker.hits().iter().filter(|hit| selection.has(hit.slot())), k)
                    }
                    _ => rerank(&scorer, walker.hits().iter(), k),
                };
            }
        })
    }

    /// Says whether the walk went far enough for `k` hits.
    fn follow(&self, walker: &mut Walker, scorer: &Scorer<'_>, traversal: Traversal<'_>, k: usize) -> bool {
        let (rule, mut depth, most, avoided) = match traversal {
            Traversal::Plain(rule) => (rule, k, k, None),
            Traversal::Around(rule, slot) => (rule, k, k, Some(slot)),
            Traversal::Filtered(walk, _) => (walk.rule, walk.k, walk.depth, None),
        };
        walker.start_without(scorer, self.router, rule.beam.max(most + SPARE), avoided);
        loop {
            walker.walk(scorer, self.edges, Walk { floor: rule.floor.max(depth), ..rule }, depth);
            let Traversal::Filtered(_, selection) = traversal else { return true };
            let mut places = (1..=most).zip(walker.hits()).filter(|(_, hit)| selection.has(hit.slot()));
            match places.nth(k - 1) {
                Some((place, _)) if place > depth => depth = place,
                found => return found.is_some(),
            }
        }
    }
}

/// The share of the codes' errors that typically lies along any one direction.
fn typical_share(scorer: &Scorer<'_>) -> f32 {
    (scorer.space().rows.dim() as f32).sqrt().recip()
}

/// Whether coding error, more than the data, ordered the farther half of `hits`. Other geometries
/// notice this row by row, but the size of one inner product says nothing.
fn products_are_too_coarse(scorer: &Scorer<'_>, hits: &[Hit]) -> bool {
    let middle = hits[hits.len() / 2];
    let last = hits[hits.len() - 1];
    scorer.space().geometry == Geometry::Dot
        && typical_share(scorer) * scorer.product_error(middle.slot()) > last.distance() - middle.distance()
}

fn rerank<'a>(scorer: &Scorer<'_>, hits: impl Iterator<Item = &'a Hit> + Clone, k: usize) -> Vec<Hit> {
    // About three standard deviations, and the bias of a squared error.
    let share = (2.0 * typical_share(scorer) + 0.05).min(1.0);
    hits.clone().take(k + 1).for_each(|hit| scorer.space().prefetch_row(hit.slot()));
    let mut nearest = Nearest::new(k);
    for hit in hits {
        if scorer.at_least(hit.slot(), hit.distance(), share) <= nearest.limit {
            nearest.offer(Hit::new(hit.slot(), scorer.distance(hit.slot()) as f32));
        }
    }
    nearest.into_sorted()
}
