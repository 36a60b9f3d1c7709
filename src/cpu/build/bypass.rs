//! Mends a list whose edges lead to doomed rows, from those rows' own edges.

use super::link::Linker;
use super::reverse_edges::admit;
use crate::cpu::search::Hit;
use crate::graph::{Adjacency, List, SHORT_LIST, TRIES_A_PLACE, distinct, filled, padded};

/// The list of `owner`, without the edges whose places are set in `mask`.
pub(crate) fn bypassed(linker: &Linker<'_>, owner: u32, mask: u32) -> List {
    let Linker { linked, draft, catalog, .. } = linker;
    let old = draft.list(owner);
    let at_places =
        |set: u32| (0..old.len()).filter(move |place| mask >> place & 1 == set).map(|place| old[place]);
    let mut candidates = distinct(at_places(1).flat_map(|doomed| draft.list(doomed)).copied().collect());
    candidates.retain(|&slot| slot != owner && catalog.is_live(slot) && !old.contains(&slot));
    candidates.iter().for_each(|&slot| linked.space.prefetch_code(slot));
    let mut nearest = Vec::with_capacity(candidates.len());
    linked.space.at(owner).score(&candidates, |slot, score| nearest.push(Hit::new(slot, score)));
    nearest.sort_unstable();

    let mut list: List = padded(at_places(0));
    for hit in nearest.iter().take(TRIES_A_PLACE * mask.count_ones() as usize) {
        if filled(&list).len() >= old.len() {
            break;
        }
        list = admit(&linked.space, catalog, owner, list, hit.slot(), |_| false);
    }
    let rest = nearest.iter().map(|hit| hit.slot()).filter(|slot| !list.contains(slot));
    let missing = old.len().min(SHORT_LIST).saturating_sub(filled(&list).len());
    padded(filled(&list).iter().copied().chain(rest.take(missing)))
}
