//! Answers that name slots, and not ids.

use rayon::prelude::*;

use crate::types::Result;
use crate::types::room::repeated;

/// `k` places for each query; those left over hold `u64::MAX` and infinity.
pub(crate) struct Hits {
    pub slots: Vec<u64>,
    pub distances: Vec<f32>,
    pub k: usize,
}

impl Hits {
    /// `k` is above 0.
    pub fn none(queries: usize, k: usize) -> Result<Self> {
        let slots = repeated(u64::MAX, queries * k, "the answers")?;
        Ok(Self { slots, distances: repeated(f32::INFINITY, queries * k, "the answers")?, k })
    }

    /// The slots and distances that one query found, nearest first.
    pub fn of(&self, query: usize) -> impl Iterator<Item = (u32, f32)> {
        let (slots, distances) = self.places(query);
        slots.iter().zip(distances).map_while(|(&slot, &distance)| Some((slot.try_into().ok()?, distance)))
    }

    pub fn places(&self, query: usize) -> (&[u64], &[f32]) {
        (&self.slots[query * self.k..][..self.k], &self.distances[query * self.k..][..self.k])
    }

    /// Gives each query the hits that `answer` makes of its number and of those that it has, on every core.
    pub fn replace_each(
        &mut self,
        answer: impl Fn(usize, Vec<(u32, f32)>) -> Result<Vec<(u32, f32)>> + Sync,
    ) -> Result<()> {
        let lists = self.slots.par_chunks_mut(self.k).zip(self.distances.par_chunks_mut(self.k));
        lists.enumerate().with_min_len(16).try_for_each(|(query, (slots, distances))| {
            let old = slots
                .iter()
                .zip(&*distances)
                .map_while(|(&slot, &distance)| Some((slot.try_into().ok()?, distance)));
            let hits =
                answer(query, old.collect())?.into_iter().map(|(slot, distance)| (slot.into(), distance));
            let padded = hits.chain(std::iter::repeat((u64::MAX, f32::INFINITY)));
            slots
                .iter_mut()
                .zip(distances)
                .zip(padded)
                .for_each(|((slot, distance), hit)| (*slot, *distance) = hit);
            Ok(())
        })
    }

    /// Gives each of `queries` its answer in `better`, which has as many places, unless that has no hits.
    pub fn take_answers(&mut self, queries: &[usize], better: &Self) {
        for (at, &query) in queries.iter().enumerate().filter(|&(at, _)| better.of(at).next().is_some()) {
            let (slots, distances) = better.places(at);
            self.slots[query * self.k..][..self.k].copy_from_slice(slots);
            self.distances[query * self.k..][..self.k].copy_from_slice(distances);
        }
    }

    pub fn extend(&mut self, more: Self) {
        if self.slots.is_empty() {
            *self = more;
            return;
        }
        self.slots.extend(more.slots);
        self.distances.extend(more.distances);
    }
}

/// Nearest first, and then by slot, as kernels have it.
pub(crate) fn sort(hits: &mut [(u32, f32)]) {
    hits.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
}
