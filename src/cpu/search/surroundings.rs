//! Measures how far a query is from its hits, and how far they are from their own neighbours.

use super::hit::Hit;
use super::space::Scorer;
use super::walk::Lists;
use crate::distance::{Geometry, length};
use crate::graph::filled;
use crate::search::patience::{REFERENCE_HIT, SURVEYED_ROWS, Surroundings};

/// `hits` are the best rows so far, nearest first. One edge of each is measured.
pub(crate) fn surroundings(scorer: &Scorer<'_>, edges: &impl Lists, hits: &[Hit]) -> Surroundings {
    let space = scorer.space();
    let surveyed = &hits[..hits.len().min(SURVEYED_ROWS)];
    let spacing = |(at, hit): (usize, &Hit)| {
        let list = filled(edges.of(hit.slot()));
        // Lists start with their shortest edges, so the places are spread over the ranks.
        let place = at * 13 % SURVEYED_ROWS * list.len() / SURVEYED_ROWS;
        list.get(place).map_or(0.0, |&to| f64::from(space.apart(hit.slot(), to)))
    };
    let spacing = surveyed.iter().enumerate().map(spacing).sum::<f64>() / surveyed.len() as f64;

    let best = &hits[..hits.len().min(REFERENCE_HIT)];
    let mut apart = [best, surveyed].map(|hits| scorer.distance_from(hits[hits.len() - 1].distance()));
    if space.geometry == Geometry::Dot {
        // From the query made as long as its hits.
        let lengths = best.iter().map(|hit| length(&space.rows.wide_row(hit.slot() as usize)));
        let length = lengths.sum::<f64>() / best.len() as f64;
        apart = apart.map(|apart| 2.0 * length * (length + apart / scorer.length()));
    }
    let [near, far] = apart;
    Surroundings { near, far, spacing }
}
