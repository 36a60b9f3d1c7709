//! Extra edges for inner product. Inversion gives a graph that a walk can cross, but where lengths
//! vary it leads every row to the same few longest ones.

use rayon::prelude::*;

use super::{KEPT, filled, padded};
use crate::Vectors;
use crate::cpu::codes::Codes;
use crate::cpu::geometry::Geometry;
use crate::cpu::router::Router;
use crate::cpu::space::Space;
use crate::cpu::walk::with_walker;
use crate::graph::DEGREE;
use crate::plan::Walk;

const RULE: Walk = Walk { beam: DEGREE, floor: DEGREE, reach: 0.0 };

/// Later rounds walk the edges of earlier ones.
const ROUNDS: usize = 8;

/// Fills the spare places of each of `slots` with the rows that it would find as a query.
pub(super) fn link(rows: Vectors<'_>, slots: &[u32], edges: &mut [[u32; DEGREE]], entries: &[u32]) {
    let codes = Codes::new(rows, Geometry::Dot);
    let space = Space::new(rows, &codes);
    let router = Router::new(&space, entries);
    for round in 0..ROUNDS {
        let extended = |code: &mut Vec<i8>, &slot: &u32| {
            let (probe, own) = (space.query(rows, slot as usize, code), filled(&edges[slot as usize]));
            with_walker(|walker| {
                walker.start(&probe, &router, RULE.beam);
                walker.include(&probe, &[slot]);
                walker.walk(&probe, edges, RULE, 1);
                let found = walker.hits().iter().map(|hit| hit.slot());
                let new = found.filter(|found| *found != slot && !own.contains(found));
                (slot, padded(own.iter().copied().chain(new).take(KEPT)))
            })
        };
        let turns = slots.par_iter().skip(round).step_by(ROUNDS);
        let with_room = turns.filter(|&&slot| filled(&edges[slot as usize]).len() < KEPT);
        let lists: Vec<_> = with_room.map_init(Vec::new, extended).collect();
        lists.into_iter().for_each(|(slot, list)| edges[slot as usize] = list);
    }
}
