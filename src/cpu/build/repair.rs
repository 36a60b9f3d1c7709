//! Mends what pruning leaves behind: rows that a walk cannot find.

use std::collections::HashSet;

use rayon::prelude::*;

use super::draft::Draft;
use crate::cpu::geometry::Geometry;
use crate::cpu::hit::Hit;
use crate::cpu::router::Router;
use crate::cpu::space::{Probe, Space};
use crate::cpu::stored::List;
use crate::cpu::walk::with_walker;
use crate::graph::DEGREE;
use crate::plan::Walk;

/// Shorter than a default search, so that what this walk finds, a search finds too.
const RULE: Walk = Walk { beam: 12, floor: 12, reach: 0.0 };

/// A row is on an island if a walk to it ends this many times farther off than its own neighbours are.
const ISLAND: f32 = 2.0;

/// Where a walk from the entries towards `probe` ends.
pub fn approach(probe: &Probe<'_>, router: &Router, edges: &[List]) -> Vec<Hit> {
    with_walker(|walker| {
        walker.start(probe, router, RULE.beam);
        walker.settle(probe, edges, RULE, 1);
        walker.hits().to_vec()
    })
}

/// Searches for each of `slots`. A cluster that is missed gets an entry, and a row that is missed gets
/// an edge from where its walk ended. Returns the new entries, which `router` does not know.
pub fn make_findable(space: &Space<'_>, router: &Router, draft: &mut Draft, slots: &[u32]) -> Vec<u32> {
    let missed = |code: &mut Vec<i8>, &slot: &u32| {
        let probe = space.query(space.rows, slot as usize, code);
        let ends = approach(&probe, router, draft.edges());
        let (first, last) = (ends[0].distance(), ends[ends.len() - 1].distance());
        let mut own = 0.0;
        probe.score(&[slot], |_, score| own = score);
        // Under the inner product, a row need not be among its own nearest.
        if ends.iter().any(|end| end.slot() == slot) || own >= last {
            return None;
        }
        // There, too, only differences between scores have a meaning.
        let zero = if space.geometry == Geometry::Dot { own } else { 0.0 };
        let mut near = 0;
        probe.score(draft.list(slot), |_, score| {
            near += usize::from(ISLAND * (score - zero).abs() < first - zero)
        });
        Some((slot, ends, near >= 4))
    };
    let lost: Vec<_> = slots.par_iter().map_init(Vec::new, missed).flatten_iter().collect();
    let (mut entries, mut served) = (Vec::new(), HashSet::new());
    for (slot, ends, on_island) in lost {
        if on_island {
            let has_entry = draft.list(slot).iter().any(|near| served.contains(near));
            if has_entry || (draft.add_entry(slot).then(|| entries.push(slot))).is_some() {
                served.extend(draft.list(slot).iter().copied().chain([slot]));
                continue;
            }
        }
        let with_room = ends.iter().map(|end| end.slot()).find(|&from| draft.list(from).len() < DEGREE);
        if let Some(from) = with_room.filter(|&from| !draft.list(from).contains(&slot)) {
            let place = draft.list(from).len();
            draft.list_mut(from)[place] = slot;
        }
    }
    entries
}
