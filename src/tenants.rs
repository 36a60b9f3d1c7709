//! A batch with a filter for each query. Queries that share a filter are searched together.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::neighbors::Neighbors;
use crate::plan::{Plan, Request};
use crate::selection::Selection;
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::vectors::{Rows, Vectors};

/// A GPU measures this many pairs of a query and a row in about the time that a search of their own takes
/// to launch, so all such tenants share one.
const FEW_PAIRS: usize = 1 << 14;

/// Bounds their lists, which each call uploads, to 64 MiB.
const TENANTS_A_LAUNCH: usize = 1024;

struct Tenant {
    queries: Vec<usize>,
    among: Option<Arc<Selection>>,
}

impl Tenant {
    fn short_list(&self) -> Option<&[u32]> {
        self.among.as_ref()?.listed().filter(|slots| slots.len() * self.queries.len() <= FEW_PAIRS)
    }
}

pub(crate) fn search(
    snapshot: &Snapshot,
    queries: Vectors<'_>,
    request: &Request,
    filters: &[Filter],
) -> Result<Neighbors> {
    if filters.len() != queries.len() {
        return Err(Error::invalid(format!(
            "there are {} filters for {} queries",
            filters.len(),
            queries.len()
        )));
    }
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    filters
        .iter()
        .enumerate()
        .for_each(|(query, filter)| groups.entry(filter.identity()).or_default().push(query));
    let tenant = |queries: Vec<usize>| Ok(Tenant { among: filters[queries[0]].select(snapshot)?, queries });
    let tenants = groups.into_values().map(tenant).collect::<Result<Vec<_>>>()?;

    let alone = |Tenant { queries: own, among }: Tenant| {
        snapshot
            .search_among(Rows::gather(queries, &own).view(), request, among.as_ref())
            .map(|found| (own, found))
    };
    let answers: Vec<(Vec<usize>, Neighbors)> = match &snapshot.store {
        Store::Cpu(_) => tenants.into_par_iter().map(alone).collect::<Result<_>>()?,
        Store::Cuda(index) => {
            let (small, large): (Vec<_>, Vec<_>) =
                tenants.into_iter().partition(|tenant| tenant.short_list().is_some());
            let together = |tenants: &[Tenant]| {
                let lists = Vec::from_iter(
                    tenants.iter().filter_map(|tenant| Some((tenant.queries.len(), tenant.short_list()?))),
                );
                let own: Vec<usize> = tenants.iter().flat_map(|tenant| &tenant.queries).copied().collect();
                index
                    .scan_lists(Rows::gather(queries, &own).view(), request.k, &lists)
                    .map(|found| (own, found))
            };
            large
                .into_iter()
                .map(alone)
                .chain(small.chunks(TENANTS_A_LAUNCH).map(together))
                .collect::<Result<_>>()?
        }
    };

    let width = answers.iter().map(|(_, found)| found.width).max().unwrap_or(0);
    let plan =
        if answers.iter().any(|(_, found)| found.plan == Plan::Graph) { Plan::Graph } else { Plan::Exact };
    let mut all = Neighbors::unfilled(queries.len(), width, snapshot.store.backend(), plan);
    answers.iter().for_each(|(own, found)| all.scatter(own, found));
    Ok(all)
}
