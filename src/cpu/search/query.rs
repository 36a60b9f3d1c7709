//! One query on the graph: a walk on codes, then true distances for the rows that the codes cannot rule out.

use super::hit::{Hit, Nearest};
use super::router::Router;
use super::space::{Scorer, Space};
use super::surroundings::surroundings;
use super::walk::{Walker, with_walker};
use crate::distance::Geometry;
use crate::graph::{Catalog, HostEdges, Hubs};
use crate::rows::RowSet;
use crate::search::patience::OUTLIER_MULTIPLE;
use crate::search::{Patience, Selection, Walk, WalkPlan, has_gap};
use crate::types::Vectors;

/// Rows kept past the `k`-th even by the shortest walk, as their true order may differ.
const SPARE: usize = 8;

/// What a walk reads of an index.
pub(crate) struct GraphView<'a> {
    pub space: Space<'a>,
    pub router: &'a Router,
    pub hubs: &'a Hubs,
    pub edges: &'a HostEdges,
    pub catalog: &'a Catalog,
}

impl GraphView<'_> {
    /// The `k` hits of the one row of `query`, unless the walk gives up. It steps on any slot, but returns only
    /// those in `selection`.
    pub fn walk(
        &self,
        query: Vectors<'_>,
        plan: &WalkPlan,
        selection: &Selection,
        k: usize,
    ) -> Option<Vec<Hit>> {
        let wide = query.wide_row(0);
        let mut code = Vec::new();
        let query = Vectors::new(&wide, wide.len()).expect("a query has a valid dimension");
        let mut scorer = self.space.query(RowSet::Memory(query), 0, &mut code);
        with_walker(|walker| {
            loop {
                let vouched = self.follow(walker, &scorer, plan, selection, k);
                if !scorer.exact && products_are_too_coarse(&scorer, walker.hits()) {
                    scorer.exact = true;
                    continue;
                }
                let hits = walker.hits().iter().filter(|hit| selection.has(self.catalog, hit.slot()));
                return vouched.then(|| rerank(&scorer, hits, k));
            }
        })
    }

    /// Says whether the walk went far enough for `k` hits.
    fn follow(
        &self,
        walker: &mut Walker,
        scorer: &Scorer<'_>,
        plan: &WalkPlan,
        selection: &Selection,
        k: usize,
    ) -> bool {
        walker.start(scorer, self.router, plan.rule.beam.max(plan.depth + SPARE));
        self.hubs.slots().for_each(|hub| walker.include(scorer, &[hub]));
        let places_needed = |walker: &Walker| {
            let places = (1..=plan.depth).zip(walker.hits());
            let mut allowed = places.filter(|(_, hit)| selection.has(self.catalog, hit.slot()));
            allowed.nth(k - 1).map(|(place, _)| place.max(plan.k))
        };
        let mut rule = plan.rule;
        if let Some(patience) = &plan.patience {
            if !self
                .settle_patiently(walker, scorer, patience, |walker| places_needed(walker).unwrap_or(plan.k))
            {
                return false;
            }
            rule = Walk::whole(walker.settled());
        }
        let mut sought = plan.k;
        loop {
            walker.walk(scorer, self.edges, Walk { floor: rule.floor.max(sought), ..rule }, sought);
            match places_needed(walker) {
                Some(needed) if needed > sought => sought = needed,
                Some(needed) if needed > plan.usual_depth => {
                    return !has_gap(
                        [needed / 4, needed / 2, needed - 1].map(|place| walker.hits()[place].distance()),
                    );
                }
                needed => return needed.is_some(),
            }
        }
    }

    /// Widens the beam until it is wide enough, or gives up and says false. `sought` gives the places that hold
    /// the hits.
    fn settle_patiently(
        &self,
        walker: &mut Walker,
        scorer: &Scorer<'_>,
        patience: &Patience,
        sought: impl Fn(&Walker) -> usize,
    ) -> bool {
        // All rows are equally far from a zero query, so any will do.
        if scorer.space().geometry != Geometry::Flat && scorer.length() == 0.0 {
            return true;
        }
        walker.watch(patience.window);
        let mut has_tried_others = false;
        let mut beam = patience.first_beam;
        let mut multiple = 0.0;
        let mut multiple_until = 0;
        loop {
            walker.widen(beam + SPARE);
            walker.settle(scorer, self.edges, Walk::whole(beam), 1);
            let settled = walker.settled();
            if settled >= multiple_until {
                multiple = patience.multiple(surroundings(scorer, self.edges, walker.hits()));
                multiple_until = 2 * settled;
            }
            if multiple > OUTLIER_MULTIPLE * patience.factor && !has_tried_others {
                walker.try_other_entries(scorer, self.router, self.edges);
                has_tried_others = true;
                continue;
            }
            let wanted = patience.beam(multiple, walker.found_at(), sought(walker)).min(self.catalog.len());
            if wanted <= settled {
                return true;
            }
            // Stopping short of the beam, it has run out of rows.
            if patience.gives_up(wanted, settled) || settled < beam {
                return false;
            }
            beam = wanted.min(multiple_until);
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
