//! Extra edges for inner product. Inversion gives a graph that a walk can cross, but where lengths
//! vary it leads every row to the same few longest ones.

use rayon::prelude::*;

use super::draft::{Draft, KEPT};
use crate::cpu::search::{Router, Space, with_walker};
use crate::graph::{Adjacency, DEGREE, padded};
use crate::search::Walk;
use crate::util::SlotSet;

const RULE: Walk = Walk::whole(DEGREE);

/// Fills the spare places of each of `slots` with the rows that it would find as a query in `space`.
pub(crate) fn link(space: &Space<'_>, router: &Router, draft: &mut Draft, slots: &[u32], removed: &SlotSet) {
    let extended = |code: &mut Vec<i8>, &slot: &u32| {
        let scorer = space.query(space.rows, slot as usize, code);
        let own = draft.list(slot);
        with_walker(|walker| {
            walker.start(&scorer, router, RULE.beam);
            walker.include(&scorer, &[slot]);
            walker.settle(&scorer, draft.edges(), RULE, 1);
            let found = walker.hits().iter().map(|hit| hit.slot());
            let new = found.filter(|found| *found != slot && !removed.has(*found) && !own.contains(found));
            (slot, padded(own.iter().copied().chain(new).take(KEPT)))
        })
    };
    let with_room = slots.par_iter().filter(|&&slot| draft.list(slot).len() < KEPT);
    let lists: Vec<_> = with_room.map_init(Vec::new, extended).collect();
    lists.into_iter().for_each(|(slot, list)| *draft.list_mut(slot) = list);
}
