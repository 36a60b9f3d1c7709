//! Measures the far rows that a search of the codes has found, by the rule of `kernels/search/rerank.cuh`.

use super::hits::sort;
use crate::cuda::kernels::{DEVIATION_A_MEAN, FEWEST_RERANKED, SIGMAS_FORGIVEN, TIE_SHARE, WARP};
use crate::cuda::pipeline::tail_sigmas;
use crate::cuda::storage::DeviceIndex;
use crate::distance::length;
use crate::search::{Effort, Patience, Request};
use crate::types::{Metric, Result, Vectors};

#[derive(Clone, Copy)]
pub(crate) struct Rerank {
    pub k: usize,
    sigmas: f32,
    is_patient: bool,
}

pub(crate) struct Reranked {
    /// Nearest first, and at least `k` if there were that many candidates.
    pub hits: Vec<(u32, f32)>,
    /// Otherwise the codes have misled the search.
    pub is_sound: bool,
}

impl Rerank {
    pub fn new(request: &Request) -> Self {
        let factor = match request.effort {
            Effort::ForRecall(recall) => Some(Patience::factor(recall)),
            Effort::Fixed(_) => None,
        };
        Self { k: request.k, sigmas: tail_sigmas(factor.unwrap_or(0.0)), is_patient: factor.is_some() }
    }

    /// How many candidates to ask the kernels for.
    pub fn width(self) -> usize {
        3 * self.k + 2 * WARP
    }

    /// `slots` and `estimates` are all the places of one query's answer. A place with no slot of the index ends
    /// them, and says how near the rows past them may be.
    pub fn measure(
        self,
        index: &DeviceIndex,
        query: Vectors<'_>,
        slots: &[u64],
        estimates: &[f32],
    ) -> Result<Reranked> {
        let size = slots.iter().take_while(|&&slot| slot < index.len() as u64).count();
        let k = self.k.min(size);
        let mut hits = Vec::with_capacity(size);
        let mut moved = Vec::with_capacity(size);
        let mut count = size.min(FEWEST_RERANKED.max(k));
        while count > hits.len() {
            let next = hits.len()..count;
            slots[next.clone()].iter().for_each(|&slot| index.prefetch_far_row(slot as usize));
            for at in next {
                let distance = index.far_distance(query, slots[at] as usize)?;
                hits.push((slots[at] as u32, distance));
                moved.push(distance - estimates[at]);
            }
            sort(&mut hits);
            moved.truncate(WARP);
            let share = (moved.len() as f32).recip();
            let mean: f32 = moved.iter().map(|moved| moved * share).sum();
            let deviation =
                DEVIATION_A_MEAN * moved.iter().map(|moved| (moved - mean).abs() * share).sum::<f32>();
            let may_be_hit = |estimate: f32, sigmas: f32| {
                estimate + mean - sigmas * deviation + TIE_SHARE * (estimate.abs() + mean.abs())
                    < hits[k - 1].1
            };
            count +=
                estimates[count..size.min(2 * count)].partition_point(|&next| may_be_hit(next, self.sigmas));
            let beyond = estimates[size.min(estimates.len() - 1)];
            let overruns = hits.len() == size && may_be_hit(beyond, self.sigmas - SIGMAS_FORGIVEN);
            if overruns || (hits.len() == count && is_misled(index, query, mean)) {
                let is_sound = !self.is_patient && deviation < beyond - estimates[size / 8];
                return Ok(Reranked { hits, is_sound });
            }
        }
        Ok(Reranked { hits, is_sound: true })
    }
}

/// Whether short codes, which put the rows `mean` too near, have passed the descriptor's `most_shift`.
fn is_misled(index: &DeviceIndex, query: Vectors<'_>, mean: f32) -> bool {
    let coded = match index.metric {
        Metric::SquaredL2 | Metric::Hamming => mean,
        Metric::Cosine => 2.0 * mean,
        Metric::InnerProduct => {
            2.0 * mean * index.descriptor.query_space.length / length(&query.wide_row(0)) as f32
        }
    };
    index.axes.is_some() && coded > index.descriptor.most_shift
}
