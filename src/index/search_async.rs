//! Searches for callers that cannot block.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::handle::Index;
use super::search_options::SearchOptions;
use super::serving::Reply;
use crate::types::{Neighbors, Result, Vectors};
use crate::util::span;

impl Index {
    /// As [`search`](Self::search), with the same answers, for any async runtime. The search starts at once, on a copy
    /// of the queries, and sees every write that has returned. Small calls share launches, however many are in flight.
    ///
    /// An index takes up to 65,536 unfinished calls, with 256 MB of queries and answers. Past that a call fails with
    /// [`Busy`](crate::ErrorKind::Busy), and may be tried again.
    ///
    /// ```
    /// # use warpwalk::{Index, Result, SearchOptions, Vectors};
    /// async fn nearest(index: &Index, query: &[f32]) -> Result<Vec<u64>> {
    ///     let found = index.search_async(Vectors::new(query, query.len())?, &SearchOptions::new(10)).await?;
    ///     Ok(found.ids(0).to_vec())
    /// }
    /// ```
    pub fn search_async(&self, queries: Vectors<'_>, options: &SearchOptions) -> SearchFuture {
        let _span = span!("search_async", queries = queries.len());
        let begin = || {
            let request = self.request(queries.dim(), options)?;
            self.with_queries(queries, |queries| {
                options.filters.check_count(queries.len())?;
                self.0.desk.begin(&self.0.snapshot, queries, request, &options.filters)
            })
        };
        SearchFuture(begin())
    }
}

/// The answers of [`Index::search_async`]. It borrows nothing, and may be dropped at any moment: a search that has not
/// reached the device is then left out.
#[must_use = "dropping it cancels the search"]
pub struct SearchFuture(Result<Reply>);

impl Future for SearchFuture {
    type Output = Result<Neighbors>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.get_mut().0 {
            Ok(reply) => reply.poll(context.waker()),
            Err(error) => Poll::Ready(Err(error.clone())),
        }
    }
}

impl fmt::Debug for SearchFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SearchFuture")
    }
}
