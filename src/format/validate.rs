//! What searches take on trust. A checksum shows only that a file is as its writer left it.

use crate::graph::{Catalog, DEGREE, MAX_ENTRIES, NO_EDGE};
use crate::types::{Result, first_repeat};
use crate::util::SlotSet;

/// All but the rows and the edges.
pub(crate) fn slots(catalog: &Catalog, entries: &[u32]) -> Result<(), String> {
    rising("entry", entries, catalog.len())?;
    if entries.is_empty() && catalog.len() > 0 {
        return Err("the graph has no entry".to_owned());
    }
    if entries.len() > MAX_ENTRIES {
        return Err(format!("it has {} entries, past the limit of {MAX_ENTRIES}", entries.len()));
    }
    if let Some(slot) =
        catalog.vacant.iter().find(|&slot| catalog.is_live(slot) || entries.binary_search(&slot).is_ok())
    {
        return Err(format!("slot {slot} is vacant, but also live or an entry"));
    }
    distinct_ids("slot", |slot| catalog.ids.get(slot), catalog.len(), &catalog.removed)
}

/// The lists of the slots from `first` on, of `len` in all.
pub(crate) fn lists(first: usize, lists: &[u32], len: usize) -> Result<(), String> {
    (first..).zip(lists.chunks_exact(DEGREE)).try_for_each(|(slot, list)| edges(slot, list, len))
}

pub(crate) fn rising(noun: &str, slots: &[u32], len: usize) -> Result<(), String> {
    if let Some(&[before, slot]) = slots.windows(2).find(|pair| pair[0] >= pair[1]) {
        return Err(format!("{noun} {slot} follows {before}, so they are not in rising order"));
    }
    match slots.last() {
        Some(&last) if last as usize >= len => Err(format!("{noun} {last} is past the {len} slots")),
        _ => Ok(()),
    }
}

/// The id of a removed slot may be in use again.
pub(crate) fn distinct_ids(
    noun: &str,
    id_of: impl Fn(u32) -> u64,
    len: usize,
    removed: &SlotSet,
) -> Result<(), String> {
    let live = || SlotSet::outside([removed], 0..len as u32);
    let Some((first, again)) = first_repeat(&Vec::from_iter(live().map(&id_of))) else { return Ok(()) };
    let live = Vec::from_iter(live());
    Err(format!("{noun} {} repeats id {} of {noun} {}", live[again], id_of(live[again]), live[first]))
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
