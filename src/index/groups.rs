//! Searches a call that is too large for one go, a chunk at a time.

use super::snapshot::Snapshot;
use crate::search::{FilterGroup, Request};
use crate::types::{Neighbors, Result, Rows, Vectors};

/// Every query is in one of `groups`.
pub(crate) fn search_groups(
    snapshot: &Snapshot,
    queries: Vectors<'_>,
    request: &Request,
    groups: Vec<FilterGroup>,
) -> Result<Neighbors> {
    let step = chunk_len(queries.row_bytes(), request.k);
    if queries.len() <= step {
        return snapshot.store.search_groups(queries, request, &groups);
    }
    // In the order of their groups, so that few filters are in two chunks.
    let all = Vec::from_iter(
        groups.iter().flat_map(|group| group.queries.iter().map(move |&query| (group, query))),
    );
    let answer = |chunk: &[(&FilterGroup, usize)]| {
        let mut places = 0..;
        let own = chunk.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).map(|run| FilterGroup {
            queries: places.by_ref().take(run.len()).collect(),
            selection: run[0].0.selection.clone(),
        });
        let numbers = Vec::from_iter(chunk.iter().map(|&(_, query)| query));
        let found = snapshot.store.search_groups(
            Rows::gather(queries, &numbers)?.view(),
            request,
            &Vec::from_iter(own),
        )?;
        Ok((numbers, found))
    };
    let parts = all.chunks(step).map(answer).collect::<Result<Vec<_>>>()?;
    Neighbors::joined(
        queries.len(),
        snapshot.store.backend(),
        parts.iter().map(|(numbers, found)| (&**numbers, found)),
    )
}

/// The most memory for the queries and the answers of one search, where a call takes many.
const CHUNK_BYTES: usize = 64 << 20;

pub(crate) fn chunk_len(row_bytes: usize, k: usize) -> usize {
    CHUNK_BYTES / (row_bytes + k * Neighbors::HIT_BYTES)
}
