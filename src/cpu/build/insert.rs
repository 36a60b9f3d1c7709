//! Grows the graph in batches: each new row walks the graph so far, and links both ways.

use std::iter;

use rayon::prelude::*;

use super::draft::KEPT;
use super::outliers::{OUTLIER, Outliers};
use super::progress::{Report, STRETCH};
use super::prune::prune;
use crate::cpu::search::{Hit, Router, Space, surroundings, with_walker};
use crate::graph::{List, NO_EDGE, filled, padded, spread_entries};
use crate::rows::huge_pages;
use crate::search::Walk;
use crate::types::Result;

/// A growing list has spare room, so that it is not pruned again for every edge that it gains.
pub(crate) const ROOM: usize = 48;

pub(crate) const RULE: Walk = Walk::whole(64);

/// A batch adds one row for every so many in the graph. Its rows cannot find each other.
pub(crate) const GROWTH: usize = 16;

/// Edges among `slots`, which are in rising order. Other slots get none.
pub(crate) fn link(space: &Space<'_>, slots: &[u32], report: Report<'_>) -> Result<Vec<List>> {
    let mut edges = huge_pages(space.rows.len())?;
    edges.resize(space.rows.len(), [NO_EDGE; ROOM]);
    // In bit-reversed order every batch is spread evenly, so its rows are seldom neighbours.
    let mut turns: Vec<u32> = (0..slots.len() as u32).collect();
    turns.par_sort_unstable_by_key(|at| at.reverse_bits());
    let most_entries = spread_entries(slots.len()).len();
    let mut router = Router::new(space, &[]);
    let mut entries = Vec::new();
    let mut outliers = Vec::new();
    let mut done = 1;
    while done < turns.len() {
        if entries.len() < most_entries {
            entries = turns[..done.min(most_entries)].iter().map(|&at| slots[at as usize]).collect();
            entries.sort_unstable();
            router = Router::new(space, &entries);
        }
        let end = turns.len().min(done + done.div_ceil(GROWTH));
        turns[done..end].sort_unstable();
        let choose = |&at: &u32| {
            // Clearing low bits gives rows of earlier batches, ever farther away in slot order.
            let earlier = iter::successors(Some(at), |&at| at.checked_sub(1).map(|less| at & less));
            let starts: Vec<u32> = earlier.skip(1).map(|at| slots[at as usize]).collect();
            let scorer = space.at(slots[at as usize]);
            with_walker(|walker| {
                walker.start(&scorer, &router, RULE.beam);
                walker.include(&scorer, &starts);
                walker.walk(&scorer, &edges, RULE, 1);
                let around = surroundings(&scorer, &edges, walker.hits());
                (slots[at as usize], prune(space, walker.hits(), KEPT), around.outlier_factor())
            })
        };
        let mut chosen = Vec::with_capacity(end - done);
        for stretch in turns[done..end].chunks(STRETCH) {
            chosen.par_extend(stretch.par_iter().map(choose));
            report((done + chosen.len()) as f32 / turns.len() as f32)?;
        }
        let mut reversed = Vec::new();
        for (slot, targets, outlier_factor) in chosen {
            outliers.extend((outlier_factor > OUTLIER).then_some((outlier_factor, slot)));
            reversed.extend(targets.iter().map(|&target| (target, slot)));
            edges[slot as usize] = padded(targets);
        }
        add_edges(space, &mut edges, reversed);
        done = end;
    }
    let outliers = Outliers::new(outliers, slots.len());
    for stretch in outliers.slots.chunks(STRETCH) {
        let both_ways = |&slot: &u32| {
            let near = outliers.neighbours(space, &router, &edges, slot);
            near.into_iter().flat_map(move |other| [(slot, other), (other, slot)])
        };
        let pairs = stretch.par_iter().flat_map_iter(both_ways).collect();
        add_edges(space, &mut edges, pairs);
        report(1.0)?;
    }
    let trim = |(slot, list): (usize, &[u32; ROOM])| padded(best_of(space, slot as u32, filled(list)));
    let mut trimmed = huge_pages(edges.len())?;
    for first in (0..edges.len()).step_by(8 * STRETCH) {
        trimmed.par_extend(edges.par_iter().enumerate().skip(first).take(8 * STRETCH).map(trim));
        report(1.0)?;
    }
    Ok(trimmed)
}

/// Each of `pairs` is an owner and the slot that it is to link to, unless it does.
fn add_edges(space: &Space<'_>, edges: &mut [[u32; ROOM]], mut pairs: Vec<(u32, u32)>) {
    const BLOCK: usize = 256;
    pairs.par_sort_unstable();
    pairs.dedup();
    edges.par_chunks_mut(BLOCK).enumerate().for_each(|(block, lists)| {
        let start_of = |block: usize| pairs.partition_point(|&(owner, _)| (owner as usize) < block * BLOCK);
        let mut all = Vec::new();
        for gained in pairs[start_of(block)..start_of(block + 1)].chunk_by(|a, b| a.0 == b.0) {
            let owner = gained[0].0;
            let list = &mut lists[gained[0].0 as usize % BLOCK];
            all.clear();
            all.extend_from_slice(filled(list));
            all.extend(gained.iter().map(|&(_, slot)| slot).filter(|slot| !list.contains(slot)));
            *list =
                if all.len() > ROOM { padded(best_of(space, owner, &all)) } else { padded(all.drain(..)) };
        }
    });
}

fn best_of(space: &Space<'_>, owner: u32, slots: &[u32]) -> Vec<u32> {
    slots.iter().for_each(|&slot| space.prefetch_code(slot));
    let mut candidates = Vec::with_capacity(slots.len());
    space.at(owner).score(slots, |slot, score| candidates.push(Hit::new(slot, score)));
    candidates.sort_unstable();
    prune(space, &candidates, KEPT)
}
