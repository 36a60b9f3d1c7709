//! Each query's true neighbours, and how many of them a search found.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpwalk::{Index, Plan, SearchOptions, Vectors};

use super::set::Set;
use crate::readers;

/// The ids of each query's `k` nearest rows.
pub struct Truth(Vec<Vec<u64>>);

impl Truth {
    /// From the set's file, or else from an exact search.
    pub fn new(set: &Set, index: &Index, k: usize) -> Result<Self> {
        match &set.truth_path {
            Some(path) => read(path, set, k.min(set.base.rows)).map(Self),
            None => Self::searched(index, set.queries.vectors()?, &SearchOptions::new(k))
                .with_context(|| format!("cannot search for {}", set.queries_path.display())),
        }
    }

    pub fn searched(index: &Index, queries: Vectors<'_>, options: &SearchOptions) -> Result<Self> {
        let found = index.search(queries, &options.clone().plan(Plan::Exact))?;
        Ok(Self((0..found.num_queries()).map(|query| found.ids(query).to_vec()).collect()))
    }

    /// The share of true neighbours that are among the ids found, which are given query by query.
    pub fn recall<'a>(&self, found: impl Iterator<Item = &'a [u64]>) -> f64 {
        let mut hits = 0;
        let mut wanted = 0;
        for (truth, ids) in self.0.iter().zip(found) {
            let ids: HashSet<_> = ids.iter().collect();
            hits += truth.iter().filter(|id| ids.contains(id)).count();
            wanted += truth.len();
        }
        if wanted == 0 { 1.0 } else { hits as f64 / wanted as f64 }
    }
}

fn read(path: &Path, set: &Set, k: usize) -> Result<Vec<Vec<u64>>> {
    let mut lists = readers::read_truth(path)?;
    let name = path.display();
    ensure!(
        lists.len() == set.queries.rows,
        "{name} has {} rows for {} queries",
        lists.len(),
        set.queries.rows
    );
    for (query, ids) in lists.iter_mut().enumerate() {
        ensure!(ids.len() >= k, "{name} has {} neighbours a query, fewer than k = {k}", ids.len());
        ids.truncate(k);
        let rows = set.base.rows as u64;
        ensure!(ids.iter().all(|&id| id < rows), "row {query} of {name} has an id past the {rows} base rows");
    }
    Ok(lists)
}
