//! What a caller may choose when searching.

use super::filter::Filter;
use super::filters::Filters;
use crate::search::{DEFAULT_RECALL, Effort, LEAST_RECALL, Request};
use crate::types::{Error, MAX_K, Plan, Result};

/// What a search should find, and how hard it should try.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    k: usize,
    pub(crate) recall: Option<f64>,
    effort: Option<f32>,
    plan: Option<Plan>,
    pub(crate) filters: Filters,
    pub(crate) timed: bool,
}

impl SearchOptions {
    /// Finds the `k` nearest rows. `k` is from 1 to 16,384.
    pub fn new(k: usize) -> Self {
        Self { k, recall: None, effort: None, plan: None, filters: Filters::None, timed: false }
    }

    /// The share of the true neighbours to find: from 0.5 to 1, where 1 is an exact search. Each query works
    /// as hard as it needs to, and one that the graph cannot serve is [scanned](crate::Neighbors::scanned).
    ///
    /// It is the mean over queries like that one. It was measured on many kinds of data, and is not proven.
    /// The default is 0.95, unless [`tune`](crate::Index::tune) has fixed an effort, which this overrides.
    pub fn recall(mut self, recall: f64) -> Self {
        self.recall = Some(recall);
        self
    }

    /// In place of a [`recall`](Self::recall): the same work for every query, whatever it then finds.
    /// Any number above 0 will do. 1 suits easy data, and twice the effort is about twice the work.
    pub fn effort(mut self, effort: f32) -> Self {
        self.effort = Some(effort);
        self
    }

    /// Returns only rows that `filter` allows, in place of any filter given before.
    pub fn filter(mut self, filter: &Filter) -> Self {
        self.filters = Filters::Shared(filter.clone());
        self
    }

    /// Gives each query its own filter, in place of any given before.
    pub fn filter_each(mut self, filters: &[Filter]) -> Self {
        self.filters = Filters::Each(filters.into());
        self
    }

    /// Insists on a plan; by default the faster one is taken. A `k` above 2,048 is always exact, and so is
    /// a recall of 1, or a search whose filter leaves too few rows for a walk to find.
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

    /// `tuned` is the index's own effort, if it has one.
    pub(crate) fn checked(&self, tuned: Option<f32>) -> Result<Request> {
        let k = self.k;
        if !(1..=MAX_K).contains(&k) {
            return Err(Error::invalid(format!("k is {k}, but must be from 1 to {MAX_K}")));
        }
        let effort = match (self.recall, self.effort) {
            (Some(_), Some(_)) => Err("a search takes a recall or an effort, not both".into()),
            (Some(recall), None) if (LEAST_RECALL..=1.0).contains(&recall) => Ok(Effort::ForRecall(recall)),
            (Some(recall), None) => Err(format!("recall is {recall}, but must be from {LEAST_RECALL} to 1")),
            (None, Some(effort)) if effort.is_finite() && effort > 0.0 => Ok(Effort::Fixed(effort)),
            (None, Some(effort)) => Err(format!("effort is {effort}, but must be a finite number above 0")),
            (None, None) => Ok(tuned.map_or(Effort::ForRecall(DEFAULT_RECALL), Effort::Fixed)),
        };
        Ok(Request { k, effort: effort.map_err(Error::invalid)?, plan: self.plan })
    }
}
