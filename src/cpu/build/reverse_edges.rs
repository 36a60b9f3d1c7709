//! Offers a new row to a list that was pruned, for far less than pruning it again.

use super::draft::KEPT;
use crate::cpu::search::Space;
use crate::graph::{Catalog, List, STRICT, WALK_ALPHA, filled, occludes, padded};

/// The `list` of `owner`, with `slot` about where pruning would put it, if it would keep it. A full list gives up
/// only an edge to a row that `slot` `leads_to`, so every row that could be reached still can be.
pub(crate) fn admit(
    space: &Space<'_>,
    catalog: &Catalog,
    owner: u32,
    list: List,
    slot: u32,
    leads_to: impl Fn(u32) -> bool,
) -> List {
    let all = filled(&list);
    // An edge in the last place is a repair, and stays.
    let (own, repair) = all.split_at(all.len().min(KEPT));
    own.iter().for_each(|&near| space.prefetch_code(near));
    let mut from_owner = Vec::with_capacity(KEPT);
    let mut from_slot = Vec::with_capacity(KEPT);
    let mut apart = 0.0;
    space.at(owner).score(&[slot], |_, score| apart = score);
    space.at(owner).score(own, |_, score| from_owner.push(score));
    // A tombstone hides no row, least of all the copy that has replaced it.
    space
        .at(slot)
        .score(own, |near, score| from_slot.push(if catalog.is_live(near) { score } else { f32::INFINITY }));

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
        let later = (place..KEPT).rev();
        let is_occluded =
            |&at: &usize| apart < from_owner[at] && occludes(WALK_ALPHA, from_slot[at], from_owner[at]);
        let Some(dropped) = later.clone().filter(is_occluded).chain(later).find(|&at| leads_to(own[at]))
        else {
            return list;
        };
        own.remove(dropped);
    }
    own.insert(place, slot);
    padded(own.into_iter().chain(repair.iter().copied()))
}
