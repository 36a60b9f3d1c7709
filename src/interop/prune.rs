//! Turns another library's lists, of any length and in any order, into lists of our degree.

use rayon::prelude::*;

use super::foreign::{Foreign, Lists};
use super::point::Point;
use crate::graph::{DEGREE, List, STRICT, occludes, padded};

/// So few of a row's nearest neighbours that none of them is in another cluster.
pub(crate) const CLOSEST: usize = 3;

/// A row's distinct neighbours.
struct Ranked {
    /// The diverse ones first, and nearest first within each kind.
    neighbours: Vec<u32>,
    diverse: usize,
    closest: [u32; CLOSEST],
}

/// Each row's edges, best first, and its closest neighbours. Both end in `NO_EDGE` if short.
pub(crate) fn prune(foreign: &Foreign, lists: &Lists) -> (Vec<List>, Vec<[u32; CLOSEST]>) {
    let ranked: Vec<Ranked> =
        (0..foreign.ids.len() as u32).into_par_iter().map(|row| rank(foreign, lists, row)).collect();
    let choose = |row: usize| {
        let (diverse, rest) = ranked[row].neighbours.split_at(ranked[row].diverse);
        // An outlying row is no row's near neighbour, so it is found only by the way back along its edges.
        let (back, others): (Vec<u32>, Vec<u32>) = rest.iter().partition(|&&other| {
            let Ranked { neighbours, diverse, .. } = &ranked[other as usize];
            neighbours[..*diverse].contains(&(row as u32))
        });
        padded(diverse.iter().copied().chain(back).chain(others))
    };
    ((0..ranked.len()).into_par_iter().map(choose).collect(), ranked.iter().map(|row| row.closest).collect())
}

/// In a list that is too long, a neighbour is diverse unless a nearer diverse one is closer to it than the
/// row is, and so leads there.
fn rank(foreign: &Foreign, lists: &Lists, row: u32) -> Ranked {
    let point = |row| Point::new(foreign.rows.view(), row, foreign.metric);
    let own = point(row);
    let measured = |other: u32| {
        let point = point(other);
        (own.distance(&point), other, point)
    };
    let mut list: Vec<(f32, u32, Point<'_>)> = lists.neighbours(row).map(measured).collect();
    list.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    list.dedup_by_key(|neighbour| neighbour.1);
    let closest = padded(list.iter().map(|neighbour| neighbour.1));

    let mut diverse = 0;
    for at in 0..list.len() {
        let (distance, _, point) = &list[at];
        let occluded =
            || list[..diverse].iter().any(|(_, _, kept)| occludes(STRICT, kept.distance(point), *distance));
        if diverse < DEGREE && (list.len() <= DEGREE || !occluded()) {
            list[diverse..=at].rotate_right(1);
            diverse += 1;
        }
    }
    Ranked { neighbours: list.iter().map(|neighbour| neighbour.1).collect(), diverse, closest }
}
