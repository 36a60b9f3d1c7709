//! Mends what pruning leaves behind: rows that a walk cannot find, and rows that no path leads to.

use rayon::prelude::*;

use super::filled;
use crate::cpu::hit::Hit;
use crate::cpu::router::Router;
use crate::cpu::space::Space;
use crate::cpu::walk::with_walker;
use crate::graph::{DEGREE, MAX_ENTRIES, NO_EDGE};
use crate::plan::Walk;

/// Shorter than a default search, so that what this walk finds, a search finds too.
const RULE: Walk = Walk { beam: 12, floor: 12, reach: 0.0 };

/// A row is on an island if a walk to it ends this many times farther off than its own neighbours are.
const ISLAND: f32 = 2.0;

/// Where a walk from the entries towards `slot` ends.
fn approach(space: &Space<'_>, router: &Router, edges: &[[u32; DEGREE]], slot: u32) -> Vec<Hit> {
    let probe = space.at(slot);
    with_walker(|walker| {
        walker.start(&probe, router, RULE.beam);
        walker.walk(&probe, edges, RULE, 1);
        walker.hits().to_vec()
    })
}

/// Searches for each of `slots`. A cluster that is missed gets an entry, and a row that is missed gets
/// an edge from where its walk ended.
pub(super) fn make_findable(
    space: &Space<'_>,
    slots: &[u32],
    edges: &mut [[u32; DEGREE]],
    entries: &mut Vec<u32>,
) {
    let router = Router::new(space, entries);
    let missed = |&slot: &u32| {
        let ends = approach(space, &router, edges, slot);
        ends.iter().all(|end| end.slot() != slot).then_some((slot, ends))
    };
    let lost: Vec<(u32, Vec<Hit>)> = slots.par_iter().filter_map(missed).collect();
    let mut served = vec![false; edges.len()];
    for (slot, ends) in lost {
        let own = edges[slot as usize];
        let mut neighbours = 0;
        space
            .at(slot)
            .score(filled(&own), |_, score| neighbours += usize::from(ISLAND * score < ends[0].distance()));
        if neighbours >= 4 && entries.len() < MAX_ENTRIES {
            if !filled(&own).iter().any(|&near| served[near as usize]) && !entries.contains(&slot) {
                entries.push(slot);
            }
            served[slot as usize] = true;
            filled(&own).iter().for_each(|&near| served[near as usize] = true);
        } else if let Some(from) = ends.iter().find(|end| edges[end.slot() as usize][DEGREE - 1] == NO_EDGE) {
            let list = &mut edges[from.slot() as usize];
            if !list.contains(&slot) {
                list[filled(list).len()] = slot;
            }
        }
    }
    entries.sort_unstable();
}

/// Makes every slot reachable from `entries`.
pub(super) fn make_reachable(space: &Space<'_>, edges: &mut [[u32; DEGREE]], entries: &[u32]) {
    let router = Router::new(space, entries);
    let mut tree = Tree { parents: vec![NO_EDGE; edges.len()], leaf: 0 };
    entries.iter().for_each(|&entry| tree.parents[entry as usize] = entry);
    tree.spread(edges, entries.to_vec());
    for slot in 0..edges.len() as u32 {
        if tree.parents[slot as usize] != NO_EDGE {
            continue;
        }
        let near = approach(space, &router, edges, slot).into_iter().map(Hit::slot);
        let mut places =
            near.chain([tree.leaf]).filter_map(|from| Some((from, tree.spare_place(edges, from)?)));
        let (from, place) = places.next().expect("no path needs a leaf's edges");
        (edges[from as usize][place], tree.parents[slot as usize]) = (slot, from);
        tree.spread(edges, vec![slot]);
    }
}

/// One path from an entry to each slot reached so far.
struct Tree {
    parents: Vec<u32>,
    /// A slot that is the parent of no other.
    leaf: u32,
}

impl Tree {
    fn spread(&mut self, edges: &[[u32; DEGREE]], mut pending: Vec<u32>) {
        while let Some(from) = pending.pop() {
            self.leaf = from;
            for &slot in filled(&edges[from as usize]) {
                if self.parents[slot as usize] == NO_EDGE {
                    self.parents[slot as usize] = from;
                    pending.push(slot);
                }
            }
        }
    }

    /// A place among the edges of `from` that is empty, or else whose edge no path needs.
    fn spare_place(&self, edges: &[[u32; DEGREE]], from: u32) -> Option<usize> {
        match filled(&edges[from as usize]) {
            list if list.len() < DEGREE => Some(list.len()),
            list => list.iter().rposition(|&slot| self.parents[slot as usize] != from),
        }
    }
}
