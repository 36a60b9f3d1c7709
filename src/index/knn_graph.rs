//! The nearest-neighbour graph of the index's own rows.

use super::filters::Filters;
use super::groups::chunk_len;
use super::handle::Index;
use super::pools::in_live_pool;
use super::search_options::SearchOptions;
use super::snapshot::Snapshot;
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
        let request = options.checked(self.tuned())?;
        let selection = match &options.filters {
            Filters::None => snapshot.live.clone(),
            Filters::Shared(filter) => filter.select(&snapshot)?,
            Filters::Each(_) => {
                return Err(Error::invalid(
                    "a nearest-neighbour graph takes one filter, not one for each query",
                ));
            }
        };
        let nodes =
            Vec::from_iter(snapshot.live_ids()?.filter(|&(_, slot)| selection.has(snapshot.catalog(), slot)));
        let mut ids: Vec<u64> = nodes.iter().map(|&(id, _)| id).collect();
        ids.sort_unstable();

        let request = Request { k: request.k + usize::from(!include_self), ..request };
        let width = request.k.min(ids.len()).saturating_sub(usize::from(!include_self));
        let mut all = Neighbors::unfilled(ids.len(), width, snapshot.store.backend(), Plan::Exact)?;
        // In slot order, the walks of one chunk read the same rows.
        for chunk in nodes.chunks(chunk_len(self.0.row_type.bytes(), request.k)) {
            let slots = Vec::from_iter(chunk.iter().map(|&(_, slot)| slot));
            let found = snapshot.store.search_stored(&slots, &request, &selection)?;
            let own_distances = include_self.then(|| self.own_distances(&snapshot, &slots)).transpose()?;
            all.plan = found.plan;
            for (at, &(id, _)) in chunk.iter().enumerate() {
                let own = own_distances.as_ref().map(|distances| (id, distances[at]));
                let others = found.pairs(at).filter(|&(other, _)| other != id);
                let place = ids.partition_point(|&other| other < id);
                all.fill(place, own.into_iter().chain(others), found.scanned[at]);
            }
        }
        Ok((ids, all))
    }

    /// Each row's distance from itself, which a search may not report: others can tie with it, or be nearer.
    fn own_distances(&self, snapshot: &Snapshot, slots: &[u32]) -> Result<Vec<f32>> {
        if self.0.metric == Metric::SquaredL2 {
            return Ok(vec![0.0; slots.len()]);
        }
        let rows = self.fetch(snapshot, slots)?;
        let geometry = Geometry::for_search(self.0.metric);
        let rows = (0..slots.len()).map(|at| rows.view().wide_row(at));
        Ok(rows.map(|row| geometry.distance(&row, &row) as f32).collect())
    }
}
