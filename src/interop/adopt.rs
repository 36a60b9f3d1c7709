//! Gives another library's graph what ours have: entries, a path to every row, and near rows in near slots.

use std::collections::HashSet;

use rayon::prelude::*;

use super::foreign::{Foreign, Lists};
use super::prune::{CLOSEST, prune};
use crate::graph::{
    Contents, DisjointSets, Graph, List, MAX_ENTRIES, NO_EDGE, Stored, connect_by_last_places, filled,
    spread_entries,
};
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{Result, Rows};

/// Smaller groups of close rows occur by chance in any data.
const LEAST_CLUSTER: usize = 8;

pub(crate) fn adopt(foreign: Foreign, lists: Lists) -> Result<Stored> {
    let len = foreign.ids.len();
    let input = foreign.rows.view();
    // Ranked lists, pruned ones, and those renumbered.
    let list_bytes = size_of_val(&*lists.places) + 2 * len * size_of::<List>();
    check_room(&[input.bytes().len(), list_bytes, 2 * len * BOOKKEEPING], "the import")?;
    let (mut edges, closest) = prune(&foreign, &lists);
    let entries = entries(&closest);
    let cells = connect_by_last_places(&mut edges, &entries);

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

    let mut rows = Rows::zeroed(input.len(), input.row_type())?;
    (rows.bytes_mut().par_chunks_mut(input.row_bytes()).zip(&order))
        .for_each(|(to, &row)| to.copy_from_slice(input.slice(row as usize..row as usize + 1).bytes()));
    let ids = order.iter().map(|&row| foreign.ids[row as usize]).collect();
    let mut stored = Stored::of(Contents { rows, ids, graph: Graph { edges, entries: slots(&entries) } })?;
    stored.catalog.removed.extend(slots(&foreign.removed));
    Ok(stored)
}

/// An even sample of the rows, and a row of each cluster that it misses, the largest first.
fn entries(closest: &[[u32; CLOSEST]]) -> Vec<u32> {
    let mut clusters = DisjointSets::new(closest.len());
    for (row, closest) in (0..).zip(closest) {
        filled(closest).iter().for_each(|&near| clusters.join(row, near));
    }
    let mut entries = spread_entries(closest.len());
    let entered: HashSet<u32> = entries.iter().map(|&entry| clusters.root(entry)).collect();
    entries.extend(clusters.largest(LEAST_CLUSTER).into_iter().filter(|root| !entered.contains(root)));
    entries.truncate(MAX_ENTRIES);
    entries
}
