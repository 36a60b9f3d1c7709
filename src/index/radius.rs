//! Finds the rows within a radius, by searches for ever more of the nearest.

use std::borrow::Cow;

use super::filters::Filters;
use super::groups::chunk_len;
use super::handle::Index;
use super::search_options::SearchOptions;
use crate::search::Request;
use crate::types::{Error, Neighbors, Plan, Result, Rows, Vectors};
use crate::util::span;

/// A search by radius first asks for this many hits, and then for [`GROWTH`] times as many each round.
const FIRST_K: usize = 32;
const GROWTH: usize = 8;

impl Index {
    /// Finds the rows whose distance from each of `queries` is at most `radius`, nearest first.
    ///
    /// The radius is in the metric's own terms: squared under L2, and a negated product, so often below 0,
    /// under the inner product. The `k` of `options` caps a query's hits, and
    /// [`Neighbors::is_cut_short`] tells whether more lay within the radius. Time and memory follow the
    /// hits, not the cap. The search is exact unless `options` names a plan or a recall.
    pub fn search_radius(
        &self,
        queries: Vectors<'_>,
        radius: f32,
        options: &SearchOptions,
    ) -> Result<Neighbors> {
        let _span = span!("search_radius", queries = queries.len());
        let snapshot = self.pin();
        let Request { k: cap, effort, plan } = self.request(queries.dim(), options)?;
        if radius.is_nan() {
            return Err(Error::invalid("the radius is NaN"));
        }
        self.with_queries(queries, |queries| {
            options.filters.check_count(queries.len())?;

            let mut all = Neighbors::ragged(queries.len(), snapshot.store.backend())?;
            let plan = plan.or(options.recall.is_none().then_some(Plan::Exact));
            // One hit past the cap shows that the cap cut the list short.
            let mut request = Request { k: FIRST_K.min(cap + 1), effort, plan };
            let mut open: Vec<usize> = (0..queries.len()).collect();
            while !open.is_empty() {
                for chunk in std::mem::take(&mut open).chunks(chunk_len(queries.row_bytes(), request.k)) {
                    let filters = filters_of(&options.filters, chunk);
                    let found = self.search_pinned(
                        &snapshot,
                        Rows::gather(queries, chunk)?.view(),
                        request,
                        &filters,
                    )?;
                    for (at, &query) in chunk.iter().enumerate() {
                        let within = found.distances(at).partition_point(|&distance| distance <= radius);
                        if within == request.k && within <= cap {
                            open.push(query);
                        } else {
                            all.push(query, &found, at, within.min(cap), within > cap)?;
                        }
                    }
                }
                request.k = (GROWTH * request.k).min(cap + 1);
            }
            Ok(all)
        })
    }
}

fn filters_of<'a>(filters: &'a Filters, queries: &[usize]) -> Cow<'a, Filters> {
    match filters {
        Filters::Each(each) => {
            Cow::Owned(Filters::Each(queries.iter().map(|&at| each[at].clone()).collect()))
        }
        shared => Cow::Borrowed(shared),
    }
}
