//! Chooses a row's edges from its candidates.

use crate::cpu::search::{Hit, Space};
use crate::graph::{STRICT, WALK_ALPHA, occludes};

/// Up to `degree` of `candidates`, which are sorted by their distance from the owner; best first.
pub(crate) fn prune(space: &Space<'_>, candidates: &[Hit], degree: usize) -> Vec<u32> {
    let mut kept: Vec<u32> = Vec::with_capacity(degree);
    // For each candidate not kept: how many kept rows it has met, and the distance to the nearest.
    let mut waiting: Vec<_> = candidates.iter().map(|&hit| (hit, 0, f32::INFINITY)).collect();
    for alpha in [STRICT, WALK_ALPHA] {
        waiting.retain_mut(|(hit, met, nearest)| {
            if kept.len() == degree {
                return false;
            }
            let scorer = space.at(hit.slot());
            while !occludes(alpha, *nearest, hit.distance()) {
                if *met == kept.len() {
                    kept.push(hit.slot());
                    return false;
                }
                let next = &kept[*met..kept.len().min(*met + 4)];
                scorer.score(next, |_, score| *nearest = nearest.min(score));
                *met += next.len();
            }
            true
        });
    }
    kept
}
