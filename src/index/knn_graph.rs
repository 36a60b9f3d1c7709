//! The nearest-neighbour graph of the index's own rows.

use super::filter::Filters;
use super::handle::Index;
use super::pools::in_live_pool;
use super::search::chunk_len;
use super::search_options::SearchOptions;
use crate::distance::Geometry;
use crate::search::Request;
use crate::types::{Error, Metric, Neighbors, Plan, Result};
use crate::util::span;

impl Index {
    /// Finds the `k` nearest rows to each row of the index. Returns the rows' ids, rising, and a list for each.
    ///
    /// With `include_self`, each row is the first of the `k` in its own list, even among duplicates, and
    /// even if the inner product puts others nearer. Without, it is never in its list. A filter gives the
    /// graph of the rows that it allows: no other row has a list, or is in one.
    pub fn knn_graph(&self, options: &SearchOptions, include_self: bool) -> Result<(Vec<u64>, Neighbors)> {
        let _span = span!("knn_graph");
        in_live_pool(|| self.find_knn_graph(options, include_self))
    }

    fn find_knn_graph(&self, options: &SearchOptions, include_self: bool) -> Result<(Vec<u64>, Neighbors)> {
        let snapshot = self.pin();
        let request = self.request(self.0.dim, options)?;
        if matches!(options.filters, Filters::Each(_)) {
            return Err(Error::invalid("a nearest-neighbour graph takes one filter, not one for each query"));
        }
        let selection = options.filters.select(&snapshot)?;
        let mut nodes = snapshot.live_ids()?;
        nodes.retain(|&(_, slot)| selection.as_ref().is_none_or(|selection| selection.has(slot)));
        let mut ids: Vec<u64> = nodes.iter().map(|&(id, _)| id).collect();
        ids.sort_unstable();

        let request = Request { k: request.k + usize::from(!include_self), ..request };
        let width = request.k.min(ids.len()).saturating_sub(usize::from(!include_self));
        let mut all = Neighbors::unfilled(ids.len(), width, snapshot.store.backend(), Plan::Exact)?;
        // In slot order, the walks of one chunk read the same rows.
        for chunk in nodes.chunks(chunk_len(self.0.dim * self.0.element.bytes(), request.k)) {
            let rows = self.fetch(&snapshot, &chunk.iter().map(|&(_, slot)| slot).collect::<Vec<u32>>())?;
            let found = snapshot.store.search(rows.view(), &request, selection.as_ref())?;
            all.plan = found.plan;
            for (at, &(id, _)) in chunk.iter().enumerate() {
                let own = include_self.then(|| (id, own_distance(self.0.metric, &rows.view().wide_row(at))));
                let others = found.pairs(at).filter(|&(other, _)| other != id);
                let place = ids.partition_point(|&other| other < id);
                all.fill(place, own.into_iter().chain(others), found.scanned[at]);
            }
        }
        Ok((ids, all))
    }
}

/// A row's distance from itself, which a search may not report: others can tie with it, or be nearer.
fn own_distance(metric: Metric, row: &[f32]) -> f32 {
    Geometry::for_search(metric).distance(row, row) as f32
}
