//! Offers a new row to a list that was pruned, for far less than pruning it again.

use super::draft::KEPT;
use crate::cpu::search::Space;
use crate::graph::{List, STRICT, SpanningTree, WALK_ALPHA, filled, occludes, padded};

/// The `list` of `owner`, with `slot` about where pruning would put it, if it would keep it.
pub(crate) fn admit(space: &Space<'_>, tree: &SpanningTree, owner: u32, list: List, slot: u32) -> List {
    let all = filled(&list);
    // An edge in the last place is a repair, and stays.
    let (own, repair) = all.split_at(all.len().min(KEPT));
    own.iter().for_each(|&near| space.prefetch_code(near));
    let mut from_owner = Vec::with_capacity(KEPT);
    let mut from_slot = Vec::with_capacity(KEPT);
    let mut apart = 0.0;
    space.at(owner).score(&[slot], |_, score| apart = score);
    space.at(owner).score(own, |_, score| from_owner.push(score));
    space.at(slot).score(own, |_, score| from_slot.push(score));

    // Each pass left a run of rising distances.
    let first_run = from_owner.chunk_by(|a, b| a <= b).next().map_or(0, <[f32]>::len);
    let occluded = |alpha: f32, among: usize| {
        (0..among).any(|at| from_owner[at] <= apart && occludes(alpha, from_slot[at], apart))
    };
    let run = match (occluded(STRICT, first_run), occluded(WALK_ALPHA, own.len())) {
        (false, _) => 0..first_run,
        (true, false) => first_run..own.len(),
        (true, true) => return list,
    };
    let place = run.start + from_owner[run].iter().take_while(|&&other| other <= apart).count();

    let mut own = own.to_vec();
    if own.len() == KEPT {
        let free = (place..KEPT).rev().filter(|&at| !tree.needs(owner, own[at]));
        let now_occluded = free
            .clone()
            .find(|&at| apart < from_owner[at] && occludes(WALK_ALPHA, from_slot[at], from_owner[at]));
        let Some(dropped) = now_occluded.or(free.clone().next()) else { return list };
        own.remove(dropped);
    }
    own.insert(place, slot);
    padded(own.into_iter().chain(repair.iter().copied()))
}
