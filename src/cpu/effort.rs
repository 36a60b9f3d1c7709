//! Measures a new index on its own rows, to find its default effort.

use rayon::prelude::*;

use super::hit::Hit;
use super::search::Course;
use super::{CpuIndex, ROWS_PER_STEP, scan};
use crate::calibrate;
use crate::error::Result;
use crate::options::Progress;
use crate::vectors::Rows;

impl CpuIndex {
    /// `originals` are the slots that do not repeat the one before.
    pub(super) fn default_effort(&self, originals: &[u32], progress: &Progress) -> Result<f32> {
        let space = self.space();
        let entries = self.stored.entries();
        let slots = self.ids().len();
        // A row and its copies are left out together. An entry may be the only way into its cluster.
        let ends = originals.iter().skip(1).copied().chain([slots as u32]);
        let groups = originals.iter().zip(ends).map(|(&first, end)| first..end);
        let groups: Vec<_> = groups.filter(|group| entries.binary_search(&group.start).is_err()).collect();
        calibrate::default_effort(groups.len(), |sample, request| {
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
                            self.walk(queries.view().slice(at..at + 1), Course::Around(rule, group.start), k)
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
