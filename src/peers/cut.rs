//! Turns another library's lists, of any length and in any order, into lists of our degree.

use rayon::prelude::*;

use super::Foreign;
use super::point::Point;
use crate::graph::{DEGREE, NO_EDGE};

/// So few of a row's nearest neighbours that none of them is in another cluster.
pub(super) const CLOSEST: usize = 3;

/// A row's distinct neighbours.
struct Ranked {
    /// The vital ones first, and nearest first within each kind.
    neighbours: Vec<u32>,
    vital: usize,
    closest: [u32; CLOSEST],
}

/// Each row's edges, best first, and its closest neighbours. Both end in [`NO_EDGE`] if short.
pub(super) fn cut(foreign: &Foreign) -> (Vec<[u32; DEGREE]>, Vec<[u32; CLOSEST]>) {
    let ranked: Vec<Ranked> =
        (0..foreign.ids.len() as u32).into_par_iter().map(|row| rank(foreign, row)).collect();
    let choose = |row: usize| {
        let (vital, rest) = ranked[row].neighbours.split_at(ranked[row].vital);
        // An outlying row is no row's near neighbour, so it is found only by the way back along its edges.
        let (back, others): (Vec<u32>, Vec<u32>) = rest.iter().partition(|&&other| {
            let Ranked { neighbours, vital, .. } = &ranked[other as usize];
            neighbours[..*vital].contains(&(row as u32))
        });
        padded(vital.iter().copied().chain(back).chain(others))
    };
    ((0..ranked.len()).into_par_iter().map(choose).collect(), ranked.iter().map(|row| row.closest).collect())
}

/// In a list that is too long, a neighbour is vital unless a nearer vital one is closer to it than the
/// row is, and so leads there.
fn rank(foreign: &Foreign, row: u32) -> Ranked {
    let point = |row| Point::new(foreign.rows.view(), row, foreign.metric);
    let own = point(row);
    let measured = |other: u32| {
        let point = point(other);
        (own.distance(&point), other, point)
    };
    let mut list: Vec<(f32, u32, Point<'_>)> = foreign.neighbours(row).map(measured).collect();
    list.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    list.dedup_by_key(|neighbour| neighbour.1);
    let closest = padded(list.iter().map(|neighbour| neighbour.1));

    let mut vital = 0;
    for at in 0..list.len() {
        let (distance, _, point) = &list[at];
        let hidden = || list[..vital].iter().any(|(_, _, kept)| kept.distance(point) < *distance);
        if vital < DEGREE && (list.len() <= DEGREE || !hidden()) {
            list[vital..=at].rotate_right(1);
            vital += 1;
        }
    }
    Ranked { neighbours: list.iter().map(|neighbour| neighbour.1).collect(), vital, closest }
}

/// A list without its padding.
pub(super) fn filled(list: &[u32]) -> &[u32] {
    &list[..list.partition_point(|&row| row != NO_EDGE)]
}

fn padded<const WIDTH: usize>(rows: impl Iterator<Item = u32>) -> [u32; WIDTH] {
    let mut list = [NO_EDGE; WIDTH];
    list.iter_mut().zip(rows).for_each(|(place, row)| *place = row);
    list
}
