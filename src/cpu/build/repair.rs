//! Searches for rows, to find those that need a repair.

use std::collections::HashSet;

use rayon::prelude::*;

use super::draft::Draft;
use crate::cpu::search::{Hit, Router, Scorer, Space, with_walker};
use crate::graph::{Adjacency, HostEdges, MissedRowLinker, SpanningTree};
use crate::search::Walk;

/// Shorter than a default search, so that what this walk finds, a search finds too.
const RULE: Walk = Walk::whole(12);

/// A row is on an island if a walk to it ends this many times farther off than a few of its neighbours are,
const ISLAND: f32 = 2.0;
/// or starts this many times farther off than many are. Then a walk finds it only by luck.
const FAR_ISLAND: f32 = 32.0;

/// Where a walk from the entries towards `scorer` ends, and how far off it starts.
fn approach(scorer: &Scorer<'_>, router: &Router, edges: &HostEdges) -> (Vec<Hit>, f32) {
    with_walker(|walker| {
        walker.start(scorer, router, RULE.beam);
        let start = walker.hits()[0].distance();
        walker.settle(scorer, edges, RULE, 1);
        (walker.hits().to_vec(), start)
    })
}

/// Searches for each of `slots`. A cluster that is missed gets an entry, and a row that is missed gets
/// an edge from where its walk ended. Returns the new entries, which `router` does not know.
pub(crate) fn make_findable(
    space: &Space<'_>,
    router: &Router,
    draft: &mut Draft,
    slots: &[u32],
) -> Vec<u32> {
    let missed = |&slot: &u32| {
        let scorer = space.at(slot);
        let (ends, start) = approach(&scorer, router, draft.edges());
        let mut inside_end = 0;
        let mut inside_start = 0;
        scorer.score(draft.list(slot), |_, score| {
            inside_end += usize::from(ISLAND * score < ends[0].distance());
            inside_start += usize::from(FAR_ISLAND * score < start);
        });
        // In few dimensions most walks start far off, but there lists are short.
        let on_island = inside_end >= 4 || inside_start >= 12;
        let found = ends.iter().any(|end| end.slot() == slot);
        (on_island || !found).then(|| (slot, if found { Vec::new() } else { ends }, on_island))
    };
    let lost: Vec<_> = slots.par_iter().filter_map(missed).collect();
    let mut entries = Vec::new();
    let mut served = HashSet::new();
    let mut linker = MissedRowLinker::new(0);
    for (slot, ends, on_island) in lost {
        if on_island {
            let has_entry = draft.list(slot).iter().any(|near| served.contains(near));
            if has_entry || (draft.add_entry(slot).then(|| entries.push(slot))).is_some() {
                served.extend(draft.list(slot).iter().copied().chain([slot]));
                continue;
            }
        }
        linker.link(draft, slot, ends.into_iter().map(Hit::slot));
    }
    entries
}

/// Gives each of the first `slots` slots a path, from where a walk to it ends if it has none.
pub(crate) fn connect(space: &Space<'_>, router: &Router, draft: &mut Draft, slots: usize) {
    let entries = draft.entries().to_vec();
    SpanningTree::new(draft, &entries, slots, |draft, slot| {
        approach(&space.at(slot), router, draft.edges()).0.into_iter().map(Hit::slot).collect()
    });
}
