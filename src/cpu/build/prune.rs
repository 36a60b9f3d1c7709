//! Chooses a row's edges from its candidates.

use crate::cpu::hit::Hit;
use crate::cpu::space::Space;

/// A kept row hides a candidate that it is this many times nearer to, in squared distance, than the
/// owner is. The strict first pass spreads edges over all directions; the second adds near ones.
pub const PASSES: [f32; 2] = [1.0, 1.2];

/// Up to `degree` of `candidates`, which are sorted by their distance from the owner; best first.
pub fn prune(space: &Space<'_>, candidates: &[Hit], degree: usize) -> Vec<u32> {
    let mut kept: Vec<u32> = Vec::with_capacity(degree);
    // For each candidate not kept: how many kept rows it has met, and the distance to the nearest.
    let mut waiting: Vec<_> = candidates.iter().map(|&hit| (hit, 0, f32::INFINITY)).collect();
    for ratio in PASSES {
        waiting.retain_mut(|(hit, met, nearest)| {
            if kept.len() == degree {
                return false;
            }
            let probe = space.at(hit.slot());
            while ratio * *nearest >= hit.distance() {
                if *met == kept.len() {
                    kept.push(hit.slot());
                    return false;
                }
                let next = &kept[*met..kept.len().min(*met + 4)];
                probe.score(next, |_, score| *nearest = nearest.min(score));
                *met += next.len();
            }
            true
        });
    }
    kept
}
