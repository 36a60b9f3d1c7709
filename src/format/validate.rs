//! What searches take on trust. A checksum shows only that a file is as its writer left it.

use rayon::prelude::*;

use crate::contents::{Contents, first_repeat};
use crate::graph::{DEGREE, NO_EDGE};

pub(super) fn contents(Contents { rows, ids, graph }: &Contents) -> Result<(), String> {
    let len = ids.len();
    entries(&graph.entries, len)?;
    let lists = graph.edges.par_chunks_exact(DEGREE).enumerate();
    if let Some(fault) = lists.find_map_first(|(slot, list)| edges(slot, list, len).err()) {
        return Err(fault);
    }
    if let Some((first, again)) = first_repeat(ids) {
        return Err(format!("slot {again} repeats id {} of slot {first}", ids[again]));
    }
    rows.view().check_values("slot").map_err(|error| error.to_string())
}

fn entries(entries: &[u32], len: usize) -> Result<(), String> {
    match entries.last() {
        None if len > 0 => Err("the graph has no entry".to_owned()),
        Some(&last) if last as usize >= len => Err(format!("entry {last} is past the {len} slots")),
        _ if !entries.is_sorted_by(|a, b| a < b) => Err("the entries are not in rising order".to_owned()),
        _ => Ok(()),
    }
}

fn edges(slot: usize, list: &[u32], len: usize) -> Result<(), String> {
    let (used, unused) = list.split_at(list.iter().position(|&to| to == NO_EDGE).unwrap_or(DEGREE));
    if unused.iter().any(|&to| to != NO_EDGE) {
        return Err(format!("slot {slot} has an edge after the end of its list"));
    }
    for &to in used {
        if to as usize >= len {
            return Err(format!("slot {slot} has an edge to {to}, past the {len} slots"));
        }
        if to as usize == slot {
            return Err(format!("slot {slot} has an edge to itself"));
        }
        // Counting over the whole list has no early exit, so it vectorises.
        if list.iter().map(|&other| u32::from(other == to)).sum::<u32>() > 1 {
            return Err(format!("slot {slot} has two edges to {to}"));
        }
    }
    Ok(())
}
