//! Gives near rows near slots, by splitting the rows in two again and again.

use std::hash::{DefaultHasher, Hash, Hasher};

use rayon::prelude::*;

use super::progress::{Report, STRETCH};
use crate::cpu::search::Space;
use crate::rows::RowSet;
use crate::types::{Result, Vectors};

/// Parts of this size are left as they are.
const LEAF: usize = 8;

/// The most rows that a split is fitted to.
const SAMPLE: usize = 128;

pub(crate) struct Order {
    /// The input row in each slot.
    pub rows: Vec<u32>,
    /// The slots that do not repeat the point in the slot before. All copies of a point are adjacent.
    pub originals: Vec<u32>,
}

impl Order {
    pub fn new(space: &Space<'_>, seed: u64, report: Report<'_>) -> Result<Self> {
        let Space { rows, geometry, .. } = *space;
        let point = |row: u32| geometry.point(&rows.wide_row(row as usize));
        // Sorting by a seeded hash both shuffles the rows and brings copies together.
        let hashed = |row: u32| {
            let mut hasher = DefaultHasher::new();
            (seed, point(row)).hash(&mut hasher);
            (hasher.finish(), row)
        };
        let mut shuffled: Vec<(u64, u32)> = (0..rows.len() as u32).into_par_iter().map(hashed).collect();
        shuffled.par_sort_unstable();
        let mut groups: Vec<Group<'_>> = (shuffled
            .par_chunk_by(|a, b| a.0 == b.0 && point(a.1) == point(b.1)))
        .map(|copies| Group { row: copies[0].1, side: 0.0, copies })
        .collect();
        report(0.0)?;
        let all = groups.len();
        // Large parts take turns, with a report after each.
        let mut parts = vec![&mut groups[..]];
        let mut done = 0;
        while let Some(part) = parts.pop() {
            if part.len() > 16 * STRETCH {
                parts.extend(split(space, part));
            } else {
                arrange(space, part);
                done += part.len();
            }
            report(done as f32 / all.max(1) as f32)?;
        }

        let mut order = Self { rows: Vec::with_capacity(rows.len()), originals: Vec::new() };
        for group in groups {
            order.originals.push(order.rows.len() as u32);
            order.rows.extend(group.copies.iter().map(|&(_, row)| row));
        }
        Ok(order)
    }
}

/// A distinct point.
#[derive(Clone, Copy)]
struct Group<'a> {
    row: u32,
    /// Below zero if it is nearer to the first pole of the latest split.
    side: f32,
    copies: &'a [(u64, u32)],
}

fn arrange(space: &Space<'_>, groups: &mut [Group<'_>]) {
    if groups.len() > LEAF {
        let [near, far] = split(space, groups);
        rayon::join(|| arrange(space, near), || arrange(space, far));
    }
}

fn split<'g, 'a>(space: &Space<'_>, groups: &'g mut [Group<'a>]) -> [&'g mut [Group<'a>]; 2] {
    let poles = poles(space, groups);
    let poles =
        RowSet::Memory(Vectors::new(&poles, space.rows.dim()).expect("poles have the rows' dimension"));
    let mut codes = [Vec::new(), Vec::new()];
    let [first, second] = &mut codes;
    let poles = [space.query(poles, 0, first), space.query(poles, 1, second)];
    groups.par_chunks_mut(256).for_each(|groups| {
        let rows: Vec<u32> = groups.iter().map(|group| group.row).collect();
        rows.iter().for_each(|&row| space.prefetch_code(row));
        let mut scores = Vec::with_capacity(2 * rows.len());
        poles.iter().for_each(|pole| pole.score(&rows, |_, score| scores.push(score)));
        for (at, group) in groups.iter_mut().enumerate() {
            group.side = scores[at] - scores[rows.len() + at];
        }
    });
    // The natural boundary spares clusters, but a lopsided one would make the recursion deep.
    let least = groups.len() / 8;
    let cut = groups.iter().filter(|group| group.side < 0.0).count().clamp(least, groups.len() - least);
    groups.select_nth_unstable_by(cut, |a, b| a.side.total_cmp(&b.side));
    groups.split_at_mut(cut).into()
}

/// Two means of a sample of `groups`, one after the other.
fn poles(space: &Space<'_>, groups: &[Group<'_>]) -> Vec<f32> {
    let dim = space.rows.dim();
    let count = (groups.len() / 4).clamp(2, SAMPLE);
    let sample = (0..count).map(|at| space.rows.wide_row(groups[at * groups.len() / count].row as usize));
    let mut poles = Vec::with_capacity(2 * dim);
    let mut members = [1.0; 2];
    for row in sample {
        if poles.len() < 2 * dim {
            poles.extend_from_slice(&row);
            continue;
        }
        // Weighing by size keeps one pole from taking every row.
        let cost = |side: usize| members[side] * space.geometry.distance(&row, &poles[side * dim..][..dim]);
        let side = usize::from(cost(1) < cost(0));
        members[side] += 1.0;
        let pull = members[side].recip() as f32;
        poles[side * dim..].iter_mut().zip(&*row).for_each(|(mean, x)| *mean += pull * (x - *mean));
    }
    poles
}
