//! Chooses a new index's default effort, by searching for some of its own rows as if they were not in it.

use std::f32::consts::SQRT_2;

use super::plan::Request;
use crate::types::{Plan, Result};

pub(crate) const SAMPLE: usize = 256;
const K: usize = 10;

/// Three standard errors of the sample above the 0.95 that the default is meant to reach.
const WANTED: f64 = 0.965;

/// At this effort a search is an exact scan.
const MOST_EFFORT: f32 = 31.0;

/// The least effort, from 1 up, that reaches the wanted recall on an index of `slots` rows.
///
/// `search` takes the row in each of the given slots as a query, and never steps on or returns that slot.
/// It gives `k` distances for each, nearest first, padded with infinity.
pub(crate) fn least_effort_on_sample(
    slots: usize,
    mut search: impl FnMut(&[u32], &Request) -> Result<Vec<f32>>,
) -> Result<f32> {
    let mut effort = 1.0;
    if slots <= SAMPLE {
        return Ok(effort);
    }
    // Even steps would fall on the entries, which are chosen so.
    let sample: Vec<u32> =
        (0..SAMPLE).map(|i| ((i * slots + i * 97 % SAMPLE * slots / SAMPLE) / SAMPLE) as u32).collect();
    let truth = search(&sample, &Request { k: K, effort, plan: Some(Plan::Exact) })?;
    while effort < MOST_EFFORT {
        let found = search(&sample, &Request { k: K, effort, plan: Some(Plan::Graph) })?;
        let hits =
            |(found, truth): (&[f32], &[f32])| found.iter().filter(|&&hit| hit <= truth[K - 1]).count();
        if found.chunks(K).zip(truth.chunks(K)).map(hits).sum::<usize>() as f64
            >= WANTED * (SAMPLE * K) as f64
        {
            break;
        }
        effort *= SQRT_2;
    }
    Ok((effort * 100.0).round() / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn effort_rises_only_as_far_as_the_data_needs() {
        for (needed, expected) in [(0.3, 1.0), (1.2, 1.41), (5.0, 5.66), (1000.0, 32.0)] {
            let search = |slots: &[u32], request: &Request| {
                assert!(slots.is_sorted() && slots.iter().all(|&slot| slot < 300));
                let right = request.plan == Some(Plan::Exact) || request.effort >= needed;
                Ok(vec![if right { 1.0 } else { 2.0 }; slots.len() * request.k])
            };
            assert_eq!(least_effort_on_sample(300, search).unwrap(), expected);
        }
    }
}
