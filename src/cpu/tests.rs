//! The back end against a plain `f64` scan, on the kinds of data that defeat graphs and codes.

use std::f32::consts::TAU;

use super::index::CpuIndex;
use super::search::{Space, with_walker};
use crate::graph::{Contents, DEGREE, Graph, Labels, MAX_ENTRIES, NO_EDGE, Stored};
use crate::rows::{Columns, HostRows, RowSet};
use crate::search::{Effort, Request, Selection};
use crate::types::{BuildOptions, Metric, Plan, Rows, Stage, Vectors};

const METRICS: [Metric; 3] = [Metric::SquaredL2, Metric::Cosine, Metric::InnerProduct];

/// `count` seeded draws from N(0, 1).
fn normal(count: usize, seed: u64) -> Vec<f32> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut uniform = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 41) + 1) as f32 / (1 << 23) as f32
    };
    (0..count).map(|_| (-2.0 * uniform().ln()).sqrt() * (TAU * uniform()).cos()).collect()
}

/// Rows that take turns among `count` blobs of unit spread, whose centres have spread `apart`.
fn blobs(rows: usize, dim: usize, count: usize, apart: f32, seed: u64) -> Vec<f32> {
    let centres = normal(count * dim, 99);
    normal(rows * dim, seed).iter().zip(centres.iter().cycle()).map(|(x, c)| x + apart * c).collect()
}

fn plain_distance(metric: Metric, a: &[f32], b: &[f32]) -> f64 {
    let sum =
        |term: fn(f64, f64) -> f64| a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into())).sum::<f64>();
    match metric {
        Metric::SquaredL2 => sum(|a, b| (a - b) * (a - b)),
        Metric::InnerProduct => -sum(|a, b| a * b),
        Metric::Hamming => unreachable!("the back end sees bits under squared L2"),
        Metric::Cosine => match sum(|a, _| a * a) * sum(|_, b| b * b) {
            0.0 => 1.0,
            squares => 1.0 - sum(|a, b| a * b) / squares.sqrt(),
        },
    }
}

fn contents_of(index: &CpuIndex) -> Contents {
    Contents::read(&index.stored).unwrap()
}

struct Case<'a> {
    rows: &'a [f32],
    dim: usize,
    index: CpuIndex,
}

impl<'a> Case<'a> {
    fn new(rows: &'a [f32], dim: usize, metric: Metric) -> Self {
        let own = HostRows::Whole(Rows::copy_of(Vectors::new(rows, dim).unwrap()).unwrap());
        let labels = Labels { ids: None, columns: &Columns::default() };
        let index = CpuIndex::build(own, labels, &BuildOptions::new(metric), Stage::unwatched()).unwrap();
        assert_sound(&contents_of(&index).graph);
        Self { rows, dim, index }
    }

    /// Recall with ties as hits, after checking that the hits are complete, distinct, sorted and true.
    fn recall(&self, queries: &[f32], k: usize, plan: Plan) -> f64 {
        let request = Request { k, effort: Effort::Fixed(1.0), plan: Some(plan) };
        let live = Selection::live(&self.index.stored.catalog);
        let found = self.index.search(Vectors::new(queries, self.dim).unwrap(), &request, &live).unwrap();
        let k = k.min(self.rows.len() / self.dim);
        let mut right = 0;
        for (at, query) in queries.chunks(self.dim).enumerate() {
            let all = self.rows.chunks(self.dim).map(|row| plain_distance(self.index.metric, query, row));
            let all: Vec<f64> = all.collect();
            let kth = *all.clone().select_nth_unstable_by(k - 1, f64::total_cmp).1;
            let mut ids = found.ids(at).to_vec();
            for (&id, &distance) in ids.iter().zip(found.distances(at)) {
                let truth = all[id as usize];
                assert!((f64::from(distance) - truth).abs() <= 1e-6 * truth.abs() + 1e-14);
                right += usize::from(truth <= kth + 2e-7 * kth.abs() + 1e-14);
            }
            ids.sort_unstable();
            ids.dedup();
            assert!(ids.len() == k && found.distances(at).is_sorted());
        }
        right as f64 / (k * found.num_queries()) as f64
    }

    #[track_caller]
    fn reaches(&self, queries: &[f32], k: usize, wanted: f64) {
        let metric = self.index.metric;
        let recall = self.recall(queries, k, Plan::Graph);
        assert!(recall >= wanted, "recall is {recall} under {metric} at dimension {}", self.dim);
        assert_eq!(self.recall(queries, k, Plan::Exact), 1.0, "under {metric} at dimension {}", self.dim);
    }
}

/// The invariants of [`Graph`], and that every slot is reachable.
fn assert_sound(graph: &Graph) {
    assert!(graph.entries.is_sorted_by(|a, b| a < b) && graph.entries.len() <= MAX_ENTRIES);
    let mut reached = vec![false; graph.edges.len() / DEGREE];
    let mut pending = graph.entries.clone();
    while let Some(slot) = pending.pop() {
        if !std::mem::replace(&mut reached[slot as usize], true) {
            let list = &graph.edges[slot as usize * DEGREE..][..DEGREE];
            assert!(list.is_sorted_by_key(|&to| to == NO_EDGE));
            for (at, &to) in list.iter().enumerate().filter(|&(_, &to)| to != NO_EDGE) {
                assert!(to != slot && !list[..at].contains(&to));
                pending.push(to);
            }
        }
    }
    assert!(reached.iter().all(|&reached| reached));
}

#[test]
fn tiny_sets_are_answered_in_full() {
    for metric in METRICS {
        for rows in [1, 2, 9, 65] {
            Case::new(&normal(rows * 20, 1), 20, metric).reaches(&normal(60, 2), 100, 1.0);
        }
        let request = Request { k: 3, effort: Effort::Fixed(1.0), plan: Some(Plan::Graph) };
        let empty = Case::new(&[], 2, metric).index;
        let live = Selection::live(&empty.stored.catalog);
        let found = empty.search(Vectors::new(&[1u8, 2], 2).unwrap(), &request, &live).unwrap();
        assert_eq!(found.ids(0), [0; 0]);
    }
}

#[test]
fn odd_dimensions() {
    for metric in METRICS {
        for dim in [1, 3, 127] {
            Case::new(&normal(1024 * dim, 1), dim, metric).reaches(&normal(30 * dim, 2), 10, 0.95);
        }
    }
    Case::new(&normal(1024 * 4096, 1), 4096, Metric::SquaredL2).reaches(&normal(30 * 4096, 2), 10, 0.95);
}

#[test]
fn copies_are_found_and_do_not_trap_a_walk() {
    let mut rows = normal(4000 * 16, 1);
    rows.extend(rows[..400 * 16].repeat(100));
    let case = Case::new(&rows, 16, Metric::SquaredL2);
    case.reaches(&rows[..20 * 16], 100, 1.0);
    case.reaches(&normal(100 * 16, 2), 10, 0.97);
}

#[test]
fn outliers_find_themselves_and_harm_no_other_row() {
    let mut rows = normal(4000 * 16, 1);
    (0..40).for_each(|row| rows[row * 16 + row % 16] += 10f32.powi(2 + row as i32 % 13));
    let case = Case::new(&rows, 16, Metric::SquaredL2);
    case.reaches(&rows[..40 * 16], 1, 1.0);
    case.reaches(&normal(50 * 16, 2), 10, 0.97);
}

#[test]
fn tight_clusters_far_apart() {
    for metric in METRICS {
        Case::new(&blobs(8000, 32, 40, 1000.0, 1), 32, metric).reaches(
            &blobs(80, 32, 40, 1000.0, 2),
            10,
            0.95,
        );
    }
}

#[test]
fn large_offsets_and_extreme_scales() {
    for metric in METRICS {
        for (scale, offset) in [(100.0, 4e6), (1e15, 0.0), (1e-12, 0.0)] {
            let moved = |rows: Vec<f32>| rows.iter().map(|x| x * scale + offset).collect::<Vec<_>>();
            Case::new(&moved(normal(9000, 1)), 3, metric).reaches(&moved(normal(150, 2)), 10, 0.95);
        }
    }
}

#[test]
fn skewed_norms_under_inner_product() {
    let mut rows = normal(8000 * 48, 1);
    let norms = normal(8000, 3);
    rows.iter_mut().enumerate().for_each(|(at, x)| *x *= norms[at / 48].exp());
    Case::new(&rows, 48, Metric::InnerProduct).reaches(&normal(50 * 48, 2), 10, 0.95);
}

#[test]
fn zero_rows() {
    let mut rows = normal(3000 * 16, 1);
    let mut queries = normal(50 * 16, 2);
    rows[..300 * 16].fill(0.0);
    queries[..16].fill(0.0);
    for metric in METRICS {
        Case::new(&rows, 16, metric).reaches(&queries, 10, 0.95);
    }
}

#[test]
fn large_k() {
    Case::new(&normal(5000 * 32, 1), 32, Metric::SquaredL2).reaches(&normal(5 * 32, 2), 1025, 0.95);
}

#[test]
fn a_stranded_walk_still_gives_k_hits() {
    let rows = normal(500 * 8, 1);
    let mut case = Case::new(&rows, 8, Metric::SquaredL2);
    let mut contents = contents_of(&case.index);
    contents.graph.edges.fill(NO_EDGE);
    case.index = CpuIndex::new(Stored::of(contents).unwrap(), Metric::SquaredL2, Stage::unwatched()).unwrap();
    case.reaches(&normal(5 * 8, 2), 50, 1.0);
}

#[test]
fn threads_change_neither_the_index_nor_a_scan() {
    let rows = normal(2800 * 768, 1);
    let query = normal(768, 2);
    let with_threads = |threads: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let case = Case::new(&rows, 768, Metric::Cosine);
            assert_eq!(case.recall(&query, 10, Plan::Exact), 1.0);
            let Contents { ids, graph, .. } = contents_of(&case.index);
            (ids, graph)
        })
    };
    assert!(with_threads(1) == with_threads(3));
}

#[test]
fn an_outlier_tries_the_entries_that_the_heads_do_not_lead_to() {
    let (rows, queries) = (blobs(4000, 32, 100, 3.0, 41), normal(100 * 32, 42));
    let CpuIndex { stored, searched, .. } = Case::new(&rows, 32, Metric::SquaredL2).index;
    let misses = |tries_others: bool| {
        let count = |rows: RowSet<'_>| {
            let (space, mut code) = (Space::new(rows, &searched.codes), Vec::new());
            let queries = RowSet::Memory(Vectors::new(&queries, 32)?);
            let misses_the_nearest = |&query: &usize| {
                let scorer = space.query(queries, query, &mut code);
                let mut nearest = f32::INFINITY;
                scorer.score(&stored.entries, |_, score| nearest = nearest.min(score));
                with_walker(|walker| {
                    walker.start(&scorer, &searched.router, 10);
                    if tries_others {
                        walker.try_other_entries(&scorer, &searched.router, &stored.edges);
                    }
                    walker.hits()[0].distance() > nearest
                })
            };
            Ok((0..100).filter(misses_the_nearest).count())
        };
        stored.rows.with_set(count).unwrap()
    };
    assert!(misses(false) > 10, "these queries are too easy");
    assert_eq!(misses(true), 0);
}
