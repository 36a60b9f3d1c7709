//! A batch with a filter for each query. Queries that share a filter are searched together.

use std::collections::BTreeMap;

use super::filter::Filter;
use super::snapshot::Snapshot;
use crate::search::{FilterGroup, Request};
use crate::types::{Neighbors, Plan, Result, Vectors};

/// There is one of `filters` for each query.
pub(crate) fn search(
    snapshot: &Snapshot,
    queries: Vectors<'_>,
    request: &Request,
    filters: &[Filter],
) -> Result<Neighbors> {
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    filters
        .iter()
        .enumerate()
        .for_each(|(query, filter)| groups.entry(filter.identity()).or_default().push(query));
    let group =
        |queries: Vec<usize>| Ok(FilterGroup { selection: filters[queries[0]].select(snapshot)?, queries });
    let groups = groups.into_values().map(group).collect::<Result<Vec<_>>>()?;
    let answers = snapshot.store.search_groups(queries, request, groups)?;

    let width = answers.iter().map(|(_, found)| found.width).max().unwrap_or(0);
    let plan =
        if answers.iter().any(|(_, found)| found.plan == Plan::Graph) { Plan::Graph } else { Plan::Exact };
    let mut all = Neighbors::unfilled(queries.len(), width, snapshot.store.backend(), plan)?;
    answers.iter().for_each(|(own, found)| all.scatter(own, found));
    Ok(all)
}
