//! Builds an index, and measures it on its own rows to find its default effort.

use std::sync::Arc;

use rayon::prelude::*;

use super::build::build;
use super::index::{CpuIndex, ROWS_PER_STEP};
use super::search::{Hit, Traversal};
use crate::cpu::search::scan;
use crate::search::least_effort_on_sample;
use crate::types::{BuildOptions, Progress, Result, Rows, Vectors};

impl CpuIndex {
    /// Also gives the default effort.
    pub fn build(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<(Self, f32)> {
        rows.check_values("row")?;
        let (contents, originals) = build(ids, rows, options)?;
        let index = Self::derive(Arc::new(contents), options.metric);
        let effort = index.default_effort(&originals, &options.progress)?;
        Ok((index, effort))
    }

    /// `originals` are the slots that do not repeat the one before.
    fn default_effort(&self, originals: &[u32], progress: &Progress) -> Result<f32> {
        let space = self.space();
        let entries = self.stored.entries();
        let slots = self.ids().len();
        // A row and its copies are left out together. An entry may be the only way into its cluster.
        let ends = originals.iter().skip(1).copied().chain([slots as u32]);
        let groups = originals.iter().zip(ends).map(|(&first, end)| first..end);
        let groups: Vec<_> = groups.filter(|group| entries.binary_search(&group.start).is_err()).collect();
        least_effort_on_sample(groups.len(), |sample, request| {
            progress.report(0.98)?;
            let rule = request.walk(self.metric, slots, ROWS_PER_STEP);
            let k = request.k;
            let search_tile = |sample: &[u32]| {
                let own: Vec<_> = sample.iter().map(|&at| &groups[at as usize]).collect();
                let firsts: Vec<usize> = own.iter().map(|group| group.start as usize).collect();
                let queries = Rows::gather(space.rows, &firsts);
                let found: Vec<Vec<Hit>> = match rule {
                    Some(rule) => (own.iter().enumerate())
                        .map(|(at, group)| {
                            self.graph().walk(
                                queries.view().slice(at..at + 1),
                                Traversal::Around(rule, group.start),
                                k,
                            )
                        })
                        .collect(),
                    None => {
                        let most_copies = own.iter().map(|group| group.len()).max().unwrap_or(0);
                        scan::scan(&space, queries.view(), None, k + most_copies, 1)
                    }
                };
                let mut distances = vec![f32::INFINITY; sample.len() * k];
                for ((hits, own), room) in found.iter().zip(own).zip(distances.chunks_mut(k)) {
                    let others = hits.iter().filter(|hit| !own.contains(&hit.slot()));
                    room.iter_mut().zip(others).for_each(|(to, hit)| *to = hit.distance());
                }
                distances
            };
            Ok(sample.par_chunks(scan::TILE).flat_map_iter(search_tile).collect())
        })
    }
}
