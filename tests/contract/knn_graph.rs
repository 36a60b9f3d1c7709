//! The nearest-neighbour graph of an index.

use warpwalk::{BuildOptions, Device, ErrorKind, Filter, Index, Metric, Plan, SearchOptions};

use crate::effort::{EFFORT, assert_recall, pinned};
use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        the_graph_lists_each_rows_nearest,
        a_row_is_first_in_its_list_or_absent_even_among_copies,
        the_graph_of_a_filter_has_only_its_rows,
        a_tiny_index_has_a_graph,
        bad_input_is_refused,
    );
}

fn the_graph_lists_each_rows_nearest(device: Device) {
    // Falling, so that the order of the lists is not that of the rows.
    let ids: Vec<u64> = (0..200).map(|row| u64::MAX - 3 * row).collect();
    for (element, metric) in ELEMENTS.into_iter().zip(METRICS.into_iter().cycle()) {
        let rows = Data::embedded(200, 9, 64).stored_as(element);
        let options = BuildOptions::new(metric).device(device);
        let index = Index::build_with_ids(&ids, rows.vectors(), &options).unwrap();
        let oracle = Oracle::new(metric, &rows, &rows.pick((0..200).rev())).with_ids(&ids);
        let others = oracle.among_each(|list, id| id != ids[199 - list]);
        for plan in PLANS {
            let (listed, graph) = index.knn_graph(&SearchOptions::new(10).plan(plan), false).unwrap();
            assert!(listed.iter().eq(ids.iter().rev()) && graph.plan() == plan);
            let recall = others.recall(&graph, 10);
            assert!(recall >= if plan == Plan::Exact { 1.0 } else { 0.95 }, "{metric}, {plan}: {recall}");
        }
        let options = pinned(&SearchOptions::new(10), EFFORT);
        let (_, graph) = index.knn_graph(&options, false).unwrap();
        assert_recall(others.recall(&graph, 10), 0.95, &index, &options);
    }
}

fn a_row_is_first_in_its_list_or_absent_even_among_copies(device: Device) {
    // 30 copies each of a zero row and of three others.
    let rows = Data::normal(4, 6, 65).map(|row, _, x| x * row as f32).pick((0..120).map(|row| row % 4));
    for (metric, plan) in METRICS.into_iter().flat_map(|metric| PLANS.map(|plan| (metric, plan))) {
        let index = build(device, metric, &rows);
        let options = SearchOptions::new(5).plan(plan);
        let [with, without] = [true, false].map(|own| index.knn_graph(&options, own).unwrap().1);
        for row in 0..120 {
            let id = row as u64;
            let itself = Filter::allow([row as u64]);
            assert_eq!((with.ids(row)[0], with.ids(row).len(), without.ids(row).len()), (id, 5, 5));
            assert!(!with.ids(row)[1..].contains(&id) && !without.ids(row).contains(&id));
            assert!(plan == Plan::Graph || with.distances(row)[1..] == without.distances(row)[..4]);
            if row < 4 {
                let found = index.search(rows.slice(row..row + 1), &options.clone().filter(&itself)).unwrap();
                let given = with.distances(row)[0];
                let searched = found.distances(0)[0];
                assert!((given - searched).abs() < 1e-4, "{metric}: {given}, not {searched}");
            }
        }
    }
}

fn the_graph_of_a_filter_has_only_its_rows(device: Device) {
    let rows = Data::normal(100, 4, 66);
    let index = build(device, Metric::SquaredL2, &rows);
    index.remove(&[0, 2, 3]).unwrap();
    let even = SearchOptions::new(7).plan(Plan::Exact).filter(&Filter::allow((0..100).step_by(2)));
    let (ids, graph) = index.knn_graph(&even, true).unwrap();
    assert!(ids.iter().copied().eq((4..100).step_by(2)));
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &rows.pick((4..100).step_by(2)));
    oracle.among(|id| ids.contains(&id)).assert_exact(&graph, 7);
}

fn a_tiny_index_has_a_graph(device: Device) {
    for (len, include_self) in (0..3).flat_map(|len| [(len, true), (len, false)]) {
        let index = build(device, Metric::Cosine, &Data::normal(len, 3, 67));
        let (ids, graph) = index.knn_graph(&SearchOptions::new(16_384), include_self).unwrap();
        assert_eq!((ids.len(), graph.num_queries()), (len, len));
        assert!((0..len).all(|row| graph.ids(row).len() == len - usize::from(!include_self)));
    }
}

fn bad_input_is_refused(device: Device) {
    let index = build(device, Metric::SquaredL2, &Data::normal(20, 3, 63));
    let each = SearchOptions::new(10).filter_each(&[Filter::allow([1])]);
    for (options, message) in [(SearchOptions::new(0), "k is 0"), (each, "one filter")] {
        let error = index.knn_graph(&options, false).expect_err(message);
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(message), "{error}");
    }
}
