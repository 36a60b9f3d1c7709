//! A plain `f64` scan, which shares no code with the library, and the checks that rest on it.

use std::collections::{HashMap, HashSet};

use warpwalk::{Metric, Neighbors};

use super::data::Data;

pub const METRICS: [Metric; 3] = [Metric::SquaredL2, Metric::Cosine, Metric::InnerProduct];

/// Distances this near each other, relative to their size, are a tie.
const TIE: f64 = 1e-5;

/// The oracle's own rounding, relative to the terms that it sums.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy)]
struct Distance {
    value: f64,
    slack: f64,
}

/// The distance from every query to every row.
#[derive(Clone)]
pub struct Oracle {
    /// Infinite for a row that the query must not get.
    distances: Vec<Vec<Distance>>,
    row_of: HashMap<u64, usize>,
}

impl Oracle {
    /// For an index whose ids are row numbers.
    pub fn new(metric: Metric, rows: &Data, queries: &Data) -> Self {
        let norms: Vec<f64> = (0..rows.len()).map(|row| dot(rows.row(row), rows.row(row))).collect();
        let scan = |query| {
            let query = queries.row(query);
            let query_norm = dot(query, query);
            let measure = |row| distance(metric, query, rows.row(row), f64::sqrt(query_norm * norms[row]));
            (0..rows.len()).map(measure).collect()
        };
        Self { distances: (0..queries.len()).map(scan).collect(), row_of: (0..).zip(0..rows.len()).collect() }
    }

    pub fn with_ids(self, ids: &[u64]) -> Self {
        Self { row_of: ids.iter().copied().zip(0..).collect(), ..self }
    }

    /// For the queries as [`Data::cycled`] repeats them. It measures nothing again.
    pub fn cycled(self, queries: usize) -> Self {
        Self { distances: self.distances.iter().cycle().take(queries).cloned().collect(), ..self }
    }

    /// For a search in which only the ids that are `allowed` may be hits.
    pub fn among(&self, allowed: impl Fn(u64) -> bool) -> Self {
        self.among_each(|_, id| allowed(id))
    }

    /// As [`among`](Self::among), where `allowed` is also given the query's number.
    pub fn among_each(&self, allowed: impl Fn(usize, u64) -> bool) -> Self {
        let mut narrowed = self.clone();
        for (query, distances) in narrowed.distances.iter_mut().enumerate() {
            for (_, &row) in self.row_of.iter().filter(|&(&id, _)| !allowed(query, id)) {
                distances[row].value = f64::INFINITY;
            }
        }
        narrowed
    }

    /// Checks what holds of every result, then returns the share of the true `k` nearest that it
    /// has. A tie counts as a hit.
    #[track_caller]
    pub fn recall(&self, found: &Neighbors, k: usize) -> f64 {
        assert_eq!(found.num_queries(), self.distances.len());
        self.recall_from(0, found, k)
    }

    /// As [`recall`](Self::recall), for a batch that starts at query `first`.
    #[track_caller]
    pub fn recall_from(&self, first: usize, found: &Neighbors, k: usize) -> f64 {
        let mean = self.recalls(first, found, k).iter().sum::<f64>() / found.num_queries() as f64;
        // A sum of tenths is inexact, and a mean that is just at a floor must not fall below it.
        (mean * 1e9).round() / 1e9
    }

    /// Each query's recall, for a batch that starts at query `first`. It is 1 if no row is allowed.
    #[track_caller]
    pub fn recalls(&self, first: usize, found: &Neighbors, k: usize) -> Vec<f64> {
        let mut recalls = Vec::new();
        for query in 0..found.num_queries() {
            let best = self.nearest(first + query, k);
            let got = self.checked(first + query, found.ids(query), found.distances(query), best.len());
            let hits = got.iter().filter(|hit| hit.value - hit.slack <= best[best.len() - 1]).count();
            recalls.push(if best.is_empty() { 1.0 } else { hits as f64 / best.len() as f64 });
        }
        recalls
    }

    /// Checks that every query has its true `k` nearest, rank by rank, up to ties.
    #[track_caller]
    pub fn assert_exact(&self, found: &Neighbors, k: usize) {
        assert_eq!(found.num_queries(), self.distances.len());
        for query in 0..found.num_queries() {
            let best = self.nearest(query, k);
            let got = self.checked(query, found.ids(query), found.distances(query), best.len());
            for (rank, (Distance { value, slack }, best)) in got.into_iter().zip(best).enumerate() {
                assert!(value - slack <= best, "query {query}, rank {rank}: a row at {value}, not at {best}");
            }
        }
    }

    /// The hits' true distances. They must be `count`, distinct, allowed, sorted and truly reported.
    #[track_caller]
    fn checked(&self, query: usize, ids: &[u64], reported: &[f32], count: usize) -> Vec<Distance> {
        assert_eq!((ids.len(), reported.len()), (count, count), "hits of query {query}");
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len(), "query {query} repeats an id");
        assert!(reported.is_sorted(), "query {query} is not sorted: {reported:?}");
        let mut distances = Vec::new();
        for (id, &reported) in ids.iter().zip(reported) {
            let Some(&row) = self.row_of.get(id) else { panic!("query {query} has the unknown id {id}") };
            let distance @ Distance { value, slack } = self.distances[query][row];
            assert!(value.is_finite(), "query {query} has id {id}, which is removed or not allowed");
            // NaN and infinity fail this too.
            let agrees = (f64::from(reported) - value).abs() <= slack;
            assert!(agrees, "query {query}, id {id}: the distance is {value}, not {reported}");
            distances.push(distance);
        }
        distances
    }

    fn nearest(&self, query: usize, k: usize) -> Vec<f64> {
        let values = self.distances[query].iter().map(|distance| distance.value);
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        if k < values.len() {
            values.select_nth_unstable_by(k, f64::total_cmp);
            values.truncate(k);
        }
        values.sort_by(f64::total_cmp);
        values
    }
}

/// `lengths` is the product of the two vectors' lengths.
fn distance(metric: Metric, query: &[f32], row: &[f32], lengths: f64) -> Distance {
    let (value, terms) = match metric {
        Metric::SquaredL2 => (sum(query, row, |q, x| (q - x) * (q - x)), 0.0),
        Metric::Cosine if lengths == 0.0 => (1.0, 0.0),
        Metric::Cosine => (1.0 - dot(query, row) / lengths, 1.0),
        Metric::InnerProduct => (-dot(query, row), lengths),
        Metric::Hamming => (sum(query, row, |q, x| (q as u8 ^ x as u8).count_ones().into()), 0.0),
        other => panic!("no oracle for {other}"),
    };
    Distance { value, slack: TIE * value.abs() + ROUNDING * terms }
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    sum(a, b, |a, b| a * b)
}

/// Keeps several partial sums, so that the compiler can vectorise it.
fn sum(a: &[f32], b: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; 8];
    let mut add = |a: &[f32], b: &[f32]| {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum += term(a.into(), b.into()));
    };
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    a.iter().zip(b).for_each(|(a, b)| add(a, b));
    add(a_rest, b_rest);
    sums.iter().sum()
}
