//! Graphs that are awkward to adopt, written out in hnswlib's layout.

use std::collections::HashSet;

use warpwalk::{BuildOptions, Device, Index, Metric, Plan, SearchOptions};

use crate::support::data::Data;
use crate::support::oracle::Oracle;
use crate::{check, import};

fn import_graph(rows: &Data, degree: usize, list: impl Fn(usize) -> Vec<usize>) -> Index {
    let len = rows.len();
    let row_offset = 4 + 4 * degree;
    let label_offset = row_offset + 4 * rows.dim;
    let header = [0, len, len, label_offset + 8, label_offset, row_offset, 0, 0, degree, 0, 0, 0];
    let mut words: Vec<u32> = header.into_iter().flat_map(|field| [field as u32, 0]).collect();
    for row in 0..len {
        let list = list(row);
        words.push(list.len() as u32);
        words.extend((0..degree).map(|place| list.get(place).map_or(0, |&to| to as u32)));
        words.extend(rows.row(row).iter().map(|x| x.to_bits()).chain([row as u32, 0]));
    }
    words.resize(words.len() + len, 0);
    import(bytemuck::cast_slice(&words), Some(Metric::SquaredL2)).unwrap()
}

/// Each row is linked to itself and its nearest, farthest first.
fn import_nearest(rows: &Data, degree: usize) -> Index {
    let built = Index::build(rows.vectors(), &BuildOptions::default().device(Device::Cpu));
    let graph = built.unwrap().knn_graph(&SearchOptions::new(degree).plan(Plan::Exact), true).unwrap().1;
    import_graph(rows, degree, |row| graph.ids(row).iter().rev().map(|&id| id as usize).collect())
}

#[test]
fn every_row_gets_a_path_whatever_the_graph() {
    let rows = Data::normal(500, 4, 71);
    import_graph(&rows, 0, |_| Vec::new()).verify().unwrap();
    import_graph(&rows, 3, |row| vec![row, 7, 7]).verify().unwrap();
    // Every list is full, and all lead to the same few rows.
    import_graph(&rows, 40, |_| (0..40).collect()).verify().unwrap();
    import_graph(&rows, 1, |row| vec![row ^ 1]).verify().unwrap();
}

#[test]
fn long_lists_keep_the_edges_that_lead_out_of_a_cluster() {
    // A row's 32 nearest are all in its own blob.
    let (rows, queries) = Data::blobs(2100, 8, 50, 10.0, 0.3, 72).split(100);
    let index = import_nearest(&rows, 128);
    let saved = index.to_bytes().unwrap();
    let (ids, edges) = saved[24 + 5 * 20 + 48 + 2000 * 8 * 4..].split_at(2000 * 8);
    let blob = |slot: usize| u16::from_le_bytes([ids[8 * slot], ids[8 * slot + 1]]) % 50;
    let leads_out = |slot: &usize| {
        let list = edges[128 * slot..][..128].as_chunks().0.iter();
        list.map(|&to| u32::from_le_bytes(to) as usize).any(|to| blob(to) != blob(*slot))
    };
    assert_eq!((0..2000).filter(leads_out).map(blob).collect::<HashSet<_>>().len(), 50);
    check(&index, &Oracle::new(Metric::SquaredL2, &rows, &queries), &queries);
}

#[test]
fn a_poor_graph_gives_the_default_recall() {
    let (rows, queries) = Data::normal(4700, 16, 74).split(100);
    let index = import_nearest(&rows, 9);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    let fixed = SearchOptions::new(10).plan(Plan::Graph).effort(1.0);
    assert!(oracle.recall(&index.search(queries.vectors(), &fixed).unwrap(), 10) < 0.95);
    check(&index, &oracle, &queries);
}

#[test]
fn clusters_with_no_edge_between_them_each_get_an_entry() {
    // Every 16th row is in one of only four blobs.
    let (rows, queries) = Data::blobs(2688, 16, 64, 100.0, 1.0, 73).split(128);
    check(&import_nearest(&rows, 20), &Oracle::new(Metric::SquaredL2, &rows, &queries), &queries);
}
