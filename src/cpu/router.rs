//! Finds the entries near a query without scoring them all: they are grouped under a few heads.

use rayon::prelude::*;

use super::hit::Hit;
use super::space::{Probe, Space};

/// The groups that a query looks into.
const GROUPS_TRIED: usize = 2;

pub(super) struct Router {
    heads: Vec<u32>,
    /// For each head, the other entries that are nearest to it.
    groups: Vec<Vec<u32>>,
}

impl Router {
    /// `entries` is in rising order.
    pub fn new(space: &Space<'_>, entries: &[u32]) -> Self {
        let step = (entries.len() / (GROUPS_TRIED + 1)).isqrt().max(1);
        let heads: Vec<u32> = entries.iter().copied().step_by(step).collect();
        let mut router = Self { groups: vec![Vec::new(); heads.len()], heads };
        // An entry goes where a query equal to it would look first.
        let homes: Vec<(u32, Hit)> = (entries.par_iter())
            .filter(|entry| router.heads.binary_search(entry).is_err())
            .map_init(Vec::new, |code, &entry| {
                (entry, router.nearest_heads(&space.query(space.rows, entry as usize, code), |_| ())[0])
            })
            .collect();
        for (entry, home) in homes {
            let group = router.group_of(home);
            router.groups[group].push(entry);
        }
        router
    }

    /// Calls `each` with distinct entries, among them those that are likely to be nearest.
    pub fn route(&self, probe: &Probe<'_>, mut each: impl FnMut(Hit)) {
        for head in self.nearest_heads(probe, &mut each).into_iter().take(self.heads.len()) {
            probe.score(&self.groups[self.group_of(head)], |slot, score| each(Hit::new(slot, score)));
        }
    }

    fn nearest_heads(&self, probe: &Probe<'_>, mut each: impl FnMut(Hit)) -> [Hit; GROUPS_TRIED] {
        let mut nearest = [Hit::new(0, f32::INFINITY); GROUPS_TRIED];
        probe.score(&self.heads, |slot, score| {
            let mut hit = Hit::new(slot, score);
            each(hit);
            for kept in &mut nearest {
                (*kept, hit) = (hit.min(*kept), hit.max(*kept));
            }
        });
        nearest
    }

    fn group_of(&self, head: Hit) -> usize {
        self.heads.partition_point(|&slot| slot < head.slot())
    }
}
