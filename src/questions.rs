//! Questions that are answered by searches of one snapshot: the rows within a radius, and the
//! nearest-neighbour graph of the index itself.

use std::borrow::Cow;

use crate::error::{Advice, Error, ErrorKind, Result};
use crate::filter::Filters;
use crate::index::Index;
use crate::metric::Metric;
use crate::neighbors::Neighbors;
use crate::options::SearchOptions;
use crate::plan::{Plan, Request};
use crate::trace::span;
use crate::vectors::{Rows, Vectors};

/// A search by radius first asks for this many hits, and then for [`GROWTH`] times as many each round.
const FIRST_K: usize = 32;
const GROWTH: usize = 8;

/// The most memory for the queries and the answers of one search.
const CHUNK_BYTES: usize = 64 << 20;
const HIT_BYTES: usize = size_of::<u64>() + size_of::<f32>();

impl Index {
    /// Finds the rows whose distance from each of `queries` is at most `radius`, nearest first.
    ///
    /// The radius is in the metric's own terms: squared under L2, and a negated product, so often below 0,
    /// under the inner product. The `k` of `options` caps a query's hits, and
    /// [`Neighbors::is_cut_short`] tells whether more lay within the radius. Time and memory follow the
    /// hits, not the cap. The search is exact unless `options` names a plan.
    pub fn search_radius(
        &self,
        queries: Vectors<'_>,
        radius: f32,
        options: &SearchOptions,
    ) -> Result<Neighbors> {
        let _span = span!("search_radius", queries = queries.len());
        let snapshot = self.pin();
        let Request { k: cap, effort, plan } = self.request(&snapshot, queries.dim(), options)?;
        if radius.is_nan() {
            return Err(Error::invalid("the radius is NaN"));
        }
        queries.check_values("query row")?;
        if let Filters::Each(filters) = &options.filters
            && filters.len() != queries.len()
        {
            let filters = filters.len();
            let queries = queries.len();
            return Err(Error::invalid(format!("there are {filters} filters for {queries} queries")));
        }

        let mut all = Neighbors::ragged(queries.len(), snapshot.store.backend());
        // One hit past the cap shows that the cap cut the list short.
        let mut request = Request { k: FIRST_K.min(cap + 1), effort, plan: plan.or(Some(Plan::Exact)) };
        let mut open: Vec<usize> = (0..queries.len()).collect();
        while !open.is_empty() {
            for chunk in std::mem::take(&mut open).chunks(chunk_len(queries.row_bytes(), request.k)) {
                let filters = filters_of(&options.filters, chunk);
                let found = snapshot.search(Rows::gather(queries, chunk).view(), &request, &filters)?;
                for (at, &query) in chunk.iter().enumerate() {
                    let within = found.distances(at).partition_point(|&distance| distance <= radius);
                    if within == request.k && within <= cap {
                        open.push(query);
                    } else {
                        all.push(query, &found, at, within.min(cap), within > cap);
                    }
                }
            }
            request.k = (GROWTH * request.k).min(cap + 1);
        }
        Ok(all)
    }

    /// Finds the `k` nearest rows to each row of the index. Returns the rows' ids, rising, and a list for each.
    ///
    /// With `include_self`, each row is the first of the `k` in its own list, even among duplicates, and
    /// even if the inner product puts others nearer. Without, it is never in its list. A filter gives the
    /// graph of the rows that it allows: no other row has a list, or is in one.
    pub fn knn_graph(&self, options: &SearchOptions, include_self: bool) -> Result<(Vec<u64>, Neighbors)> {
        let _span = span!("knn_graph");
        let snapshot = self.pin();
        let request = self.request(&snapshot, self.0.dim, options)?;
        if matches!(options.filters, Filters::Each(_)) {
            return Err(Error::invalid("a nearest-neighbour graph takes one filter, not one for each query"));
        }
        let among = snapshot.selection(&options.filters)?;
        let mut members = snapshot.live_ids()?;
        members.retain(|&(_, slot)| among.as_ref().is_none_or(|among| among.has(slot)));
        let mut ids: Vec<u64> = members.iter().map(|&(id, _)| id).collect();
        ids.sort_unstable();

        let request = Request { k: request.k + usize::from(!include_self), ..request };
        let width = request.k.min(ids.len()).saturating_sub(usize::from(!include_self));
        check_room(ids.len(), width)?;
        let mut all = Neighbors::unfilled(ids.len(), width, snapshot.store.backend(), Plan::Exact);
        // In slot order, the walks of one chunk read the same rows.
        for chunk in members.chunks(chunk_len(self.0.dim * self.0.element.bytes(), request.k)) {
            let rows = self.fetch(&snapshot, &chunk.iter().map(|&(_, slot)| slot).collect::<Vec<u32>>())?;
            let found = snapshot.search_among(rows.view(), &request, among.as_ref())?;
            all.plan = found.plan;
            for (at, &(id, _)) in chunk.iter().enumerate() {
                let own = include_self.then(|| (id, own_distance(self.0.metric, &rows.view().wide_row(at))));
                let others = found.pairs(at).filter(|&(other, _)| other != id);
                all.fill(ids.partition_point(|&other| other < id), own.into_iter().chain(others));
            }
        }
        Ok((ids, all))
    }
}

fn chunk_len(row_bytes: usize, k: usize) -> usize {
    CHUNK_BYTES / (row_bytes + k * HIT_BYTES)
}

fn filters_of<'a>(filters: &'a Filters, queries: &[usize]) -> Cow<'a, Filters> {
    match filters {
        Filters::Each(each) => {
            Cow::Owned(Filters::Each(queries.iter().map(|&at| each[at].clone()).collect()))
        }
        shared => Cow::Borrowed(shared),
    }
}

/// A slip in `k` can ask for terabytes, and a failed allocation would abort the process.
fn check_room(rows: usize, width: usize) -> Result<()> {
    let bytes = rows * width * HIT_BYTES;
    let mut room = Vec::<u8>::new();
    let reserved = room.try_reserve_exact(bytes);
    // Otherwise the compiler may drop the allocation, and take it to succeed.
    std::hint::black_box(room);
    reserved.map_err(|_| {
        let message = format!("the host has no room for {width} neighbours of {rows} rows, at {bytes} bytes");
        Error::new(ErrorKind::OutOfMemory, Advice::FixCall, message)
    })
}

/// A row's distance from itself, which a search may not report: others can tie with it, or be nearer.
fn own_distance(metric: Metric, row: &[f32]) -> f32 {
    match metric {
        Metric::SquaredL2 => 0.0,
        Metric::Cosine => f32::from(row.iter().all(|&x| x == 0.0)),
        Metric::InnerProduct => -row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() as f32,
    }
}
