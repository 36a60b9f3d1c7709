//! One query on the graph: a walk on codes, then true distances for the rows left in doubt.

use super::CpuIndex;
use super::geometry::Geometry;
use super::hit::{Hit, Nearest};
use super::space::Probe;
use super::walk::{Walker, with_walker};
use crate::plan::{SiftedWalk, Walk};
use crate::selection::Selection;
use crate::vectors::Vectors;

/// Rows kept past the `k`-th even by the shortest walk, as their true order may differ.
const SPARE: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Course<'a> {
    Plain(Walk),
    /// Never steps on the slot.
    Around(Walk, u32),
    /// Steps on any slot, but returns only those in the selection.
    Sifted(SiftedWalk, &'a Selection),
}

impl CpuIndex {
    /// Up to `k` hits for the one row of `query`: fewer only if the walk cannot vouch for so many.
    pub(super) fn walk(&self, query: Vectors<'_>, course: Course<'_>, k: usize) -> Vec<Hit> {
        let space = self.space();
        let wide = query.wide_row(0);
        let mut code = Vec::new();
        let query = Vectors::new(&wide, wide.len()).expect("a query has a valid dimension");
        let mut probe = space.query(query, 0, &mut code);
        with_walker(|walker| {
            loop {
                let vouched = self.follow(walker, &probe, course, k);
                if !probe.wary && products_are_blurred(&probe, walker.hits()) {
                    probe.wary = true;
                    continue;
                }
                return match course {
                    _ if !vouched => Vec::new(),
                    Course::Sifted(_, among) => {
                        rerank(&probe, walker.hits().iter().filter(|hit| among.has(hit.slot())), k)
                    }
                    _ => rerank(&probe, walker.hits().iter(), k),
                };
            }
        })
    }

    /// Says whether the walk went far enough for `k` hits.
    fn follow(&self, walker: &mut Walker, probe: &Probe<'_>, course: Course<'_>, k: usize) -> bool {
        let (rule, mut depth, most, avoided) = match course {
            Course::Plain(rule) => (rule, k, k, None),
            Course::Around(rule, slot) => (rule, k, k, Some(slot)),
            Course::Sifted(walk, _) => (walk.rule, walk.k, walk.depth, None),
        };
        walker.start_without(probe, &self.router, rule.beam.max(most + SPARE), avoided);
        loop {
            walker.walk(probe, self.stored.edges(), Walk { floor: rule.floor.max(depth), ..rule }, depth);
            let Course::Sifted(_, among) = course else { return true };
            let mut places = (1..=most).zip(walker.hits()).filter(|(_, hit)| among.has(hit.slot()));
            match places.nth(k - 1) {
                Some((place, _)) if place > depth => depth = place,
                found => return found.is_some(),
            }
        }
    }
}

/// The share of the codes' errors that typically lies along any one direction.
fn typical_share(probe: &Probe<'_>) -> f32 {
    (probe.space().rows.dim() as f32).sqrt().recip()
}

/// Whether coding error, more than the data, ordered the farther half of `hits`. Other geometries
/// notice this row by row, but the size of one inner product says nothing.
fn products_are_blurred(probe: &Probe<'_>, hits: &[Hit]) -> bool {
    let middle = hits[hits.len() / 2];
    let last = hits[hits.len() - 1];
    probe.space().geometry == Geometry::Dot
        && typical_share(probe) * probe.product_error(middle.slot()) > last.distance() - middle.distance()
}

fn rerank<'a>(probe: &Probe<'_>, hits: impl Iterator<Item = &'a Hit> + Clone, k: usize) -> Vec<Hit> {
    // About three standard deviations, and the bias of a squared error.
    let share = (2.0 * typical_share(probe) + 0.05).min(1.0);
    hits.clone().take(k + 1).for_each(|hit| probe.space().prefetch_row(hit.slot()));
    let mut nearest = Nearest::new(k);
    for hit in hits {
        if probe.at_least(hit.slot(), hit.distance(), share) <= nearest.limit {
            nearest.offer(Hit::new(hit.slot(), probe.distance(hit.slot()) as f32));
        }
    }
    nearest.into_sorted()
}
