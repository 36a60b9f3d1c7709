//! What searches take on trust. A checksum shows only that a file is as its writer left it.

use crate::graph::{DEGREE, Edits, MAX_ENTRIES, NO_EDGE};
use crate::types::{Result, first_repeat};

/// All but the rows and the edges.
pub(crate) fn slots(ids: &[u64], entries: &[u32], edits: &Edits) -> Result<(), String> {
    let len = ids.len();
    if edits.appended > len {
        return Err(format!("it claims that {} of its {len} slots were added", edits.appended));
    }
    rising("removed slot", &edits.removed, len)?;
    rising("entry", entries, len)?;
    if entries.is_empty() && len > 0 {
        return Err("the graph has no entry".to_owned());
    }
    if entries.len() > MAX_ENTRIES {
        return Err(format!("it has {} entries, past the limit of {MAX_ENTRIES}", entries.len()));
    }
    distinct_ids("slot", ids, &edits.removed)
}

/// The lists of the slots from `first` on, of `len` in all.
pub(crate) fn lists(first: usize, lists: &[u32], len: usize) -> Result<(), String> {
    (first..).zip(lists.chunks_exact(DEGREE)).try_for_each(|(slot, list)| edges(slot, list, len))
}

fn rising(noun: &str, slots: &[u32], len: usize) -> Result<(), String> {
    if let Some(&[before, slot]) = slots.windows(2).find(|pair| pair[0] >= pair[1]) {
        return Err(format!("{noun} {slot} follows {before}, so they are not in rising order"));
    }
    match slots.last() {
        Some(&last) if last as usize >= len => Err(format!("{noun} {last} is past the {len} slots")),
        _ => Ok(()),
    }
}

/// The id of a removed slot may be in use again.
pub(crate) fn distinct_ids(noun: &str, ids: &[u64], removed: &[u32]) -> Result<(), String> {
    let live = || {
        let mut removed = removed.iter().peekable();
        (0..ids.len()).filter(move |&slot| removed.next_if_eq(&&(slot as u32)).is_none())
    };
    let Some((first, again)) = first_repeat(&live().map(|slot| ids[slot]).collect::<Vec<u64>>()) else {
        return Ok(());
    };
    let live: Vec<usize> = live().collect();
    Err(format!("{noun} {} repeats id {} of {noun} {}", live[again], ids[live[again]], live[first]))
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
