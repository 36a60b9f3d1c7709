//! Extra edges for inner product. Inversion gives a graph that a walk can cross, but where lengths
//! vary it leads every row to the same few longest ones.

use rayon::prelude::*;

use super::draft::{Draft, KEPT, padded};
use crate::cpu::router::Router;
use crate::cpu::space::Space;
use crate::cpu::walk::with_walker;
use crate::graph::DEGREE;
use crate::plan::Walk;

const RULE: Walk = Walk { beam: DEGREE, floor: DEGREE, reach: 0.0 };

/// Fills the spare places of each of `slots` with the rows that it would find as a query in `space`.
pub fn link(space: &Space<'_>, router: &Router, draft: &mut Draft, slots: &[u32]) {
    let extended = |code: &mut Vec<i8>, &slot: &u32| {
        let probe = space.query(space.rows, slot as usize, code);
        let own = draft.list(slot);
        with_walker(|walker| {
            walker.start(&probe, router, RULE.beam);
            walker.include(&probe, &[slot]);
            walker.settle(&probe, draft.edges(), RULE, 1);
            let found = walker.hits().iter().map(|hit| hit.slot());
            let new = found.filter(|found| *found != slot && !own.contains(found));
            (slot, padded(own.iter().copied().chain(new).take(KEPT)))
        })
    };
    let with_room = slots.par_iter().filter(|&&slot| draft.list(slot).len() < KEPT);
    let lists: Vec<_> = with_room.map_init(Vec::new, extended).collect();
    lists.into_iter().for_each(|(slot, list)| *draft.list_mut(slot) = list);
}
