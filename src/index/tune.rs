//! Finds the least effort that reaches a recall.

use super::handle::Index;
use super::search_options::SearchOptions;
use crate::types::{Error, Plan, Result, Vectors};
use crate::util::span;
use crate::util::sync::Ordering;

/// A walk keeps at least `k` rows, so less effort than this saves next to nothing.
const LEAST_EFFORT: f32 = 1.0 / 64.0;

/// These narrow a factor of two down to about 3%.
const BISECTIONS: usize = 5;

/// What [`Index::tune`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuning {
    /// The index's new default effort.
    pub effort: f32,
    /// The recall that it gave on the queries: at least the one wanted.
    pub recall: f64,
    /// The plan that it takes for that `k`.
    pub plan: Plan,
}

impl Index {
    /// Finds about the least effort at which `queries` get the share `recall` of their `k` true nearest
    /// rows, and makes that fixed effort the default. `recall` is above 0 and at most 1, and a tie counts as a hit.
    /// It can be faster than asking for a [`recall`](SearchOptions::recall), but says nothing of other queries.
    ///
    /// Every clone sees the new default, and writes, [`save`](Self::save) and [`copy_to`](Self::copy_to) keep it.
    /// A search that is already prepared keeps its own. Any recall can be reached, since large efforts
    /// take the exact plan. Use several hundred queries like your real ones, and the device that will
    /// serve them. It costs one exact search of them and about ten others.
    pub fn tune(&self, queries: Vectors<'_>, k: usize, recall: f64) -> Result<Tuning> {
        let _span = span!("tune", queries = queries.len());
        let tuning = measure(self, queries, k, recall)?;
        self.0.tuned.store(tuning.effort.to_bits().into(), Ordering::Relaxed);
        Ok(tuning)
    }
}

fn measure(index: &Index, queries: Vectors<'_>, k: usize, wanted: f64) -> Result<Tuning> {
    if !(wanted > 0.0 && wanted <= 1.0) {
        return Err(Error::invalid(format!("recall is {wanted}, but must be above 0 and at most 1")));
    }
    if queries.is_empty() {
        return Err(Error::invalid("there are no queries to tune on"));
    }
    let truth = index.search(queries, &SearchOptions::new(k).plan(Plan::Exact))?;
    least_effort(wanted, |effort| {
        let found = index.search(queries, &SearchOptions::new(k).effort(effort))?;
        let mut hits = 0;
        let mut possible = 0;
        for query in 0..queries.len() {
            let nearest = truth.distances(query);
            hits += found.distances(query).iter().filter(|&hit| Some(hit) <= nearest.last()).count();
            possible += nearest.len();
        }
        // An empty index takes the exact plan too.
        let recall = if found.plan() == Plan::Exact { 1.0 } else { hits as f64 / possible as f64 };
        Ok(Tuning { effort, recall, plan: found.plan() })
    })
}

/// Large efforts take the exact plan, so the doubling ends.
fn least_effort(wanted: f64, measure: impl Fn(f32) -> Result<Tuning>) -> Result<Tuning> {
    let mut short = None;
    let mut best = measure(1.0)?;
    while best.recall < wanted {
        short = Some(best.effort);
        best = measure(2.0 * best.effort)?;
    }
    let mut bisections = 0;
    while bisections < BISECTIONS && best.effort > LEAST_EFFORT {
        bisections += usize::from(short.is_some());
        match measure(best.effort.midpoint(short.unwrap_or(0.0)))? {
            enough if enough.recall >= wanted => best = enough,
            too_little => short = Some(too_little.effort),
        }
    }
    Ok(best)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_effort_found_is_just_above_the_one_needed() {
        for needed in [0.0, 0.02, 0.3, 0.5, 1.0, 1.001, 7.7, 40.0] {
            let measure =
                |effort| Ok(Tuning { effort, recall: f64::from(effort >= needed), plan: Plan::Graph });
            let found = least_effort(1.0, measure).unwrap().effort;
            assert!((needed..=LEAST_EFFORT.max(1.04 * needed)).contains(&found), "{found} for {needed}");
        }
    }
}
