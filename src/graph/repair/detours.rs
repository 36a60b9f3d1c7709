//! Gives paths to unreached slots with no search, and from only a few lists, as suits a graph on a GPU.

use crate::graph::adjacency::{Adjacency, DEGREE};

/// Each run of `unreached` slots, after a reached slot beside it: near slots hold near rows.
pub(crate) fn detours(unreached: &[u32], slots: u32) -> Vec<Vec<u32>> {
    let detour = |run: &[u32]| {
        let from = run[0].checked_sub(1).unwrap_or(run[run.len() - 1] + 1);
        (from < slots).then(|| [&[from], run].concat())
    };
    unreached.chunk_by(|a, b| a + 1 == *b).filter_map(detour).collect()
}

/// Links the slots in a chain. Its end leads to where its start no longer does, so no path is cut.
pub(crate) fn splice(lists: &mut impl Adjacency, detour: &[u32]) {
    let lost = lists.link(detour[0], detour[1], DEGREE - 1);
    let rest: Vec<u32> = detour[1..].iter().copied().chain(lost).collect();
    for pair in rest.windows(2) {
        lists.link(pair[0], pair[1], DEGREE - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::adjacency::{List, padded};
    use crate::graph::repair::reach::unreached;

    /// Every list is full, and the last edge of each is the only one to its slot.
    #[test]
    fn splicing_reaches_every_slot_and_cuts_no_path() {
        let slots = 200;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20 {
            let hubs = 100..100 + DEGREE as u32;
            let mut path: Vec<u32> =
                (0..slots).filter(|slot| !hubs.contains(slot) && random.bool()).collect();
            path.insert(0, 100);
            let next = |slot| path.windows(2).find(|pair| pair[0] == slot).map(|pair| pair[1]);
            let list =
                |slot| padded(hubs.clone().filter(|&hub| hub != slot).take(DEGREE - 1).chain(next(slot)));
            let mut lists: Vec<List> = (0..slots).map(list).collect();
            let cut_off = Vec::from_iter(unreached(&lists, &[100]));
            assert!(cut_off.len() > 50);
            detours(&cut_off, slots).iter().for_each(|detour| splice(&mut lists, detour));
            assert_eq!(unreached(&lists, &[100]).next(), None);
        }
    }
}
