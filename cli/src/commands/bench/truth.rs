//! Each query's true neighbours, and how many of them a search found.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpwalk::{Index, Metric, Plan, SearchOptions, Vectors};

use super::set::Set;
use crate::readers::{self, Matrix};

/// How far an exact search looks for rows that tie with the k-th.
const HITS_WITH_TIES: usize = 512;

pub struct Truth {
    /// The ids of each query's `k` nearest rows. Under the Hamming distance, which has few values, those that tie
    /// with the last follow.
    lists: Vec<Vec<u64>>,
    k: usize,
}

impl Truth {
    /// From the set's file, or else from an exact search.
    pub fn new(set: &Set, index: &Index, k: usize) -> Result<Self> {
        let Some(path) = &set.truth_path else {
            return Self::searched(index, set.queries.vectors()?, k, SearchOptions::new)
                .with_context(|| format!("cannot search for {}", set.queries_path.display()));
        };
        let mut lists = read(path, set, k.min(set.base.rows))?;
        for (query, ids) in lists.iter_mut().enumerate() {
            let distance = |&id: &u64| differing_bits(row(&set.queries, query), row(&set.base, id as usize));
            ids.truncate(match index.info().metric {
                Metric::Hamming => with_ties(&Vec::from_iter(ids.iter().map(distance)), k),
                _ => k,
            });
        }
        Ok(Self { lists, k })
    }

    /// `options` gives the filter, for any number of hits.
    pub fn searched(
        index: &Index,
        queries: Vectors<'_>,
        k: usize,
        options: impl Fn(usize) -> SearchOptions,
    ) -> Result<Self> {
        let wanted = if index.info().metric == Metric::Hamming { k.max(HITS_WITH_TIES) } else { k };
        let found = index.search(queries, &options(wanted).plan(Plan::Exact))?;
        let list = |query| found.ids(query)[..with_ties(found.distances(query), k)].to_vec();
        Ok(Self { lists: (0..found.num_queries()).map(list).collect(), k })
    }

    /// The share of true neighbours that are among the ids found, which are given query by query.
    pub fn recall<'a>(&self, found: impl Iterator<Item = &'a [u64]>) -> f64 {
        let mut hits = 0;
        let mut wanted = 0;
        for (truth, ids) in self.lists.iter().zip(found) {
            let ids: HashSet<_> = ids.iter().collect();
            hits += truth.iter().filter(|id| ids.contains(id)).count();
            wanted += truth.len().min(self.k);
        }
        if wanted == 0 { 1.0 } else { hits as f64 / wanted as f64 }
    }
}

/// How many of the rising `distances` are no farther than the k-th.
fn with_ties<T: PartialOrd>(distances: &[T], k: usize) -> usize {
    let last = distances[..k.min(distances.len())].last();
    distances.partition_point(|distance| Some(distance) <= last)
}

fn row(matrix: &Matrix, at: usize) -> &[u8] {
    let bytes = matrix.bytes().len() / matrix.rows;
    &matrix.bytes()[at * bytes..][..bytes]
}

fn differing_bits(one: &[u8], other: &[u8]) -> u32 {
    one.iter().zip(other).map(|(a, b)| (a ^ b).count_ones()).sum()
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
        let rows = set.base.rows as u64;
        // Padding may follow the first `k`.
        let valid = ids.iter().take_while(|&&id| id < rows).count();
        ensure!(valid >= k, "row {query} of {name} has an id past the {rows} base rows");
        ids.truncate(valid);
    }
    Ok(lists)
}
