//! What a caller may choose when searching.

use super::filter::{Filter, Filters};
use crate::search::Request;
use crate::types::{Error, MAX_K, Plan, Result};

/// What a search should find, and how hard it should try.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    k: usize,
    effort: Option<f32>,
    plan: Option<Plan>,
    pub(crate) filters: Filters,
    pub(crate) timed: bool,
}

impl SearchOptions {
    /// Finds the `k` nearest rows. `k` is from 1 to 16,384.
    pub fn new(k: usize) -> Self {
        Self { k, effort: None, plan: None, filters: Filters::None, timed: false }
    }

    /// Trades speed for recall: any number above 0, and twice the effort is about twice the work.
    /// The default is the index's own, [`Info::effort`](crate::Info::effort).
    pub fn effort(mut self, effort: f32) -> Self {
        self.effort = Some(effort);
        self
    }

    /// Returns only rows that `filter` allows, in place of any filter given before.
    pub fn filter(mut self, filter: &Filter) -> Self {
        self.filters = Filters::Shared(filter.clone());
        self
    }

    /// Gives each query its own filter, in place of any given before. Queries that have clones of one
    /// filter are searched together. Only searches of queries in host memory take this.
    pub fn filter_each(mut self, filters: &[Filter]) -> Self {
        self.filters = Filters::Each(filters.into());
        self
    }

    /// Insists on a plan; by default the faster one is taken. A `k` above 2,048 is always exact, and so is
    /// a search whose filter leaves too few rows for a walk to find.
    pub fn plan(mut self, plan: Plan) -> Self {
        self.plan = Some(plan);
        self
    }

    /// Measures a [`search_on_stream`](crate::Index::search_on_stream) on the GPU, for
    /// [`PendingSearch::elapsed`](crate::gpu::PendingSearch::elapsed). Other searches ignore it.
    pub fn timed(mut self, timed: bool) -> Self {
        self.timed = timed;
        self
    }

    pub(crate) fn checked(&self, default_effort: f32) -> Result<Request> {
        let k = self.k;
        let effort = self.effort.unwrap_or(default_effort);
        if !(1..=MAX_K).contains(&k) {
            return Err(Error::invalid(format!("k is {k}, but must be from 1 to {MAX_K}")));
        }
        if !(effort.is_finite() && effort > 0.0) {
            return Err(Error::invalid(format!("effort is {effort}, but must be a finite number above 0")));
        }
        Ok(Request { k, effort, plan: self.plan })
    }
}
