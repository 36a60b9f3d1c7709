//! Exact search: codes rule out what they provably can, and the rest is scored from the rows.

use std::ops::Range;

use rayon::prelude::*;

use super::hit::{Hit, Nearest};
use super::space::Space;
use crate::rows::RowSet;
use crate::types::Vectors;

/// Queries that share one pass over the rows.
pub(crate) const TILE: usize = 16;

/// Rows that stay in cache while a tile's queries take turns.
const BLOCK: usize = 64;

/// Fewer values than this are not worth another thread.
const LEAST_SHARE: usize = 1 << 20;

/// The slots that a scan passes over.
#[derive(Clone, Copy)]
pub(crate) struct Among<'a> {
    /// Rising. Without them, all.
    pub listed: Option<&'a [u32]>,
    pub allows: &'a (dyn Fn(u32) -> bool + Sync),
}

/// The `k` nearest rows to each of `queries`, with the rows split in up to `parts` parallel parts.
pub(crate) fn scan(
    space: &Space<'_>,
    queries: Vectors<'_>,
    among: Among<'_>,
    k: usize,
    parts: usize,
) -> Vec<Vec<Hit>> {
    let rows = among.listed.map_or(space.rows.len(), <[u32]>::len);
    let share = rows.div_ceil(parts).max(LEAST_SHARE / space.rows.dim());
    if share >= rows {
        return scan_part(space, queries, among, k, 0..rows);
    }
    let merge = |mut found: Vec<Vec<Hit>>, more: Vec<Vec<Hit>>| {
        for (hits, more) in found.iter_mut().zip(more) {
            hits.extend(more);
            hits.sort();
            hits.truncate(k);
        }
        found
    };
    (0..rows.div_ceil(share))
        .into_par_iter()
        .map(|part| scan_part(space, queries, among, k, part * share..rows.min((part + 1) * share)))
        .reduce(|| vec![Vec::new(); queries.len()], merge)
}

/// `rows` are places in the list if there is one, and otherwise slots.
fn scan_part(
    space: &Space<'_>,
    queries: Vectors<'_>,
    among: Among<'_>,
    k: usize,
    rows: Range<usize>,
) -> Vec<Vec<Hit>> {
    let mut codes = vec![Vec::new(); queries.len()];
    let scorers =
        codes.iter_mut().enumerate().map(|(row, code)| space.query(RowSet::Memory(queries), row, code));
    let mut searches: Vec<_> = scorers.map(|scorer| (scorer, Nearest::new(k))).collect();
    let mut slots = Vec::with_capacity(BLOCK);
    for first in rows.clone().step_by(BLOCK) {
        let block = first..rows.end.min(first + BLOCK);
        slots.clear();
        match among.listed {
            None => slots.extend(block.start as u32..block.end as u32),
            Some(listed) => slots.extend(&listed[block]),
        }
        slots.retain(|&slot| (among.allows)(slot));
        if among.listed.is_some() {
            slots.iter().for_each(|&slot| space.prefetch_code(slot));
        }
        for (scorer, nearest) in &mut searches {
            scorer.estimate(
                &slots,
                #[inline(always)]
                |slot, estimate| {
                    // Slots rise, so a tie with the k-th loses.
                    if scorer.at_least(slot, estimate, 1.0) < nearest.limit {
                        nearest.offer(Hit::new(slot, scorer.distance(slot) as f32));
                    }
                },
            );
        }
    }
    searches.into_iter().map(|(_, nearest)| nearest.into_sorted()).collect()
}
