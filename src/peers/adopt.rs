//! Gives another library's graph what ours have: entries, a path to every row, and near rows in near slots.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rayon::prelude::*;

use super::Foreign;
use super::cut::{CLOSEST, cut, filled};
use crate::contents::{Contents, Edits};
use crate::graph::{DEGREE, Graph, MAX_ENTRIES, NO_EDGE, spread_entries};
use crate::vectors::Rows;

/// Smaller groups of close rows occur by chance in any data.
const LEAST_CLUSTER: u32 = 8;

/// The place in a list that a repair may take, so no path is counted on it.
const SPARE: usize = DEGREE - 1;

pub(super) fn adopt(foreign: Foreign) -> (Contents, Edits) {
    let (mut edges, closest) = cut(&foreign);
    let entries = entries(&closest);
    let cells = connect(&mut edges, &entries);

    let mut order: Vec<u32> = (0..edges.len() as u32).collect();
    order.par_sort_by_key(|&row| cells[row as usize]);
    let mut slot_of = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&row, slot)| slot_of[row as usize] = slot);
    let slots = |rows: &[u32]| {
        let mut slots: Vec<u32> = rows.iter().map(|&row| slot_of[row as usize]).collect();
        slots.sort_unstable();
        slots
    };
    let renumbered = |&row: &u32| edges[row as usize].map(|to| *slot_of.get(to as usize).unwrap_or(&NO_EDGE));
    let edges = order.par_iter().map(renumbered).collect::<Vec<_>>().into_flattened();

    let input = foreign.rows.view();
    let mut rows = Rows::zeroed(input.len(), input.dim(), input.element());
    (rows.bytes_mut().par_chunks_mut(input.row_bytes()).zip(&order))
        .for_each(|(to, &row)| to.copy_from_slice(input.slice(row as usize..row as usize + 1).bytes()));
    let ids = order.iter().map(|&row| foreign.ids[row as usize]).collect();
    let edits = Edits { removed: slots(&foreign.removed), appended: 0 };
    (Contents { rows, ids, graph: Graph { edges, entries: slots(&entries) } }, edits)
}

/// An even sample of the rows, and a row of each cluster that it misses, the largest first.
fn entries(closest: &[[u32; CLOSEST]]) -> Vec<u32> {
    fn root(parents: &mut [u32], mut row: u32) -> usize {
        while parents[row as usize] != row {
            parents[row as usize] = parents[parents[row as usize] as usize];
            row = parents[row as usize];
        }
        row as usize
    }
    let rows = 0..closest.len() as u32;
    let mut parents: Vec<u32> = rows.clone().collect();
    for row in rows.clone() {
        for &near in filled(&closest[row as usize]) {
            let own = root(&mut parents, row);
            let other = root(&mut parents, near);
            parents[own] = other as u32;
        }
    }
    let mut sizes = vec![0; closest.len()];
    rows.clone().for_each(|row| sizes[root(&mut parents, row)] += 1);
    let mut entries = spread_entries(closest.len());
    entries.iter().for_each(|&entry| sizes[root(&mut parents, entry)] = 0);
    let mut missed: Vec<u32> = rows.filter(|&row| sizes[row as usize] >= LEAST_CLUSTER).collect();
    missed.sort_by_key(|&row| Reverse(sizes[row as usize]));
    entries.extend(missed);
    entries.truncate(MAX_ENTRIES);
    entries
}

/// Adds edges until `entries` lead to every row. Returns each row's cell: the entry that gets there first.
fn connect(edges: &mut [[u32; DEGREE]], entries: &[u32]) -> Vec<u32> {
    let mut cells = vec![NO_EDGE; edges.len()];
    let mut spare_taken = vec![false; edges.len()];
    entries.iter().for_each(|&entry| cells[entry as usize] = entry);
    let mut latest = flood(edges, &mut cells, entries);
    for row in 0..edges.len() {
        if cells[row] != NO_EDGE {
            continue;
        }
        let mut neighbours = filled(&edges[row]).iter().map(|&near| near as usize);
        let from = neighbours.find(|&near| cells[near] != NO_EDGE && !spare_taken[near]).unwrap_or(latest);
        let place = filled(&edges[from]).len().min(SPARE);
        edges[from][place] = row as u32;
        spare_taken[from] = place == SPARE;
        cells[row] = cells[from];
        latest = flood(edges, &mut cells, &[row as u32]);
    }
    cells
}

/// Spreads the cells of `starts` to the rows that have none, and returns the last row that it came to.
fn flood(edges: &[[u32; DEGREE]], cells: &mut [u32], starts: &[u32]) -> usize {
    let mut pending = VecDeque::from_iter(starts.iter().copied());
    let mut latest = 0;
    while let Some(from) = pending.pop_front() {
        latest = from as usize;
        for &to in filled(&edges[latest][..SPARE]) {
            if cells[to as usize] == NO_EDGE {
                cells[to as usize] = cells[latest];
                pending.push_back(to);
            }
        }
    }
    latest
}
