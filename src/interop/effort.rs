//! Chooses an imported index's default effort: its graph may be poorer than ours would be.

use std::sync::Arc;

use crate::cpu::CpuIndex;
use crate::graph::{Contents, DEGREE, NO_EDGE, Settings};
use crate::search::{Request, SAMPLE, least_effort_on_sample};
use crate::types::{Result, Rows};

/// The sample is held out of the graph all at once, which a smaller one would feel.
const LEAST_SLOTS: usize = 16 * SAMPLE;

pub(crate) fn default_effort(contents: &Contents, settings: &Settings) -> Result<f32> {
    if contents.ids.len() < LEAST_SLOTS {
        return Ok(settings.effort);
    }
    // An entry may be the only way into its cluster.
    let is_entry = |slot: usize| contents.graph.entries.binary_search(&(slot as u32)).is_ok();
    let others: Vec<usize> = (0..contents.ids.len()).filter(|&slot| !is_entry(slot)).collect();
    let mut trial = None;
    least_effort_on_sample(others.len(), |sample, request| {
        let slots: Vec<usize> = sample.iter().map(|&at| others[at as usize]).collect();
        let trial = trial.get_or_insert_with(|| CpuIndex::new(with_dead_ends(contents, &slots), settings));
        let queries = Rows::gather(contents.rows.view(), &slots);
        let found = trial.search(queries.view(), &Request { k: request.k + 1, ..*request }, None);
        let distances = |(at, &slot): (usize, &usize)| {
            let hits = found.pairs(at).filter(move |&(id, _)| id != contents.ids[slot]);
            hits.map(|(_, distance)| distance).chain([f32::INFINITY]).take(request.k)
        };
        Ok(slots.iter().enumerate().flat_map(distances).collect())
    })
}

/// A query that is one of `slots` then gains nothing by finding itself.
fn with_dead_ends(contents: &Contents, slots: &[usize]) -> Arc<Contents> {
    let mut trial = contents.clone();
    slots.iter().for_each(|&slot| trial.graph.edges[slot * DEGREE..][..DEGREE].fill(NO_EDGE));
    Arc::new(trial)
}
