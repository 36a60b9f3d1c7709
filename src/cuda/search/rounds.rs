//! A search from host memory. Each round takes the queries that the last has left, by a surer and slower way.

use std::sync::Arc;

use rayon::prelude::*;

use super::from_host::Round;
use super::searcher::Searcher;
use crate::cuda::kernels::{MOST_SCANNED_HITS, NEEDS_SCAN};
use crate::cuda::offload::{Queries, Rerank, Reranked};
use crate::cuda::pipeline::{GraphWalk, Reads};
use crate::cuda::runtime::BuildStream;
use crate::search::{Effort, Request, Selection};
use crate::types::{Neighbors, Plan, Result, Rows, Stage, Vectors};

/// Kernels read up to this many far rows sooner than the host could send them.
const FEW_FAR_ROWS: usize = 1 << 14;

/// Bounds the streams that a large batch takes, and the hits that wait for their places.
const PARTS_AT_ONCE: usize = 32;

impl Searcher {
    /// The caller has checked the queries' values, so the status word is never read.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        // A forked child must not wait in the combiner for threads that it does not have.
        self.gpu.context.usable()?;
        let filter = self.filter(selection.map(Arc::as_ref))?;
        let k = request.k.min(filter.allowed);
        let exact = Request::exact(request.k);
        let asked = Round { request, filter, reads: Reads::Few, width: k };
        let plan =
            |round: Round<'_>| self.plan("host", round.request, filter, 1, queries.element(), round.reads).0;
        let on_device = |queries: Vectors<'_>, round: Round<'_>| {
            let mut found = Neighbors::unfilled(queries.len(), round.width, self.backend(), Plan::Exact)?;
            self.search_in_slices(Queries::Host(queries), round, &mut found).map(|()| found)
        };
        let by_rows = |queries: Vectors<'_>| {
            let is_near = !self.device.has_far_rows()
                || (self.device.disk_rows().is_none() && filter.allowed <= FEW_FAR_ROWS);
            match is_near {
                true => on_device(queries, Round { request: &exact, reads: Reads::All, ..asked }),
                false => self.scan_far_rows(queries, k, selection.map(Arc::as_ref)),
            }
        };

        let first = plan(asked);
        if self.device.has_far_rows() && first.reads_all_rows() {
            return by_rows(queries);
        }
        let reranks = self.device.has_far_rows() && self.device.scorer().code_bits().is_some();
        let mut found;
        if reranks && first.plan() == Plan::Graph {
            let rerank = Rerank::new(&Request { k, ..*request });
            let walk = Round { reads: Reads::None, width: rerank.width(), ..asked };
            found = self.reranked(queries, rerank, Plan::Graph, |part| {
                Ok(self.launch_or_combine(part, walk, selection)?.0)
            })?;
            let scan = Round { request: &exact, ..asked };
            if self.device.disk_rows().is_some() && k <= MOST_SCANNED_HITS / 2 {
                let scan =
                    Round { request: &Request::exact(MOST_SCANNED_HITS), width: MOST_SCANNED_HITS, ..walk };
                retry(queries, &mut found, |left| {
                    self.reranked(left, rerank, Plan::Exact, |part| on_device(part, scan))
                })?;
            } else if matches!(request.effort, Effort::Fixed(_)) && self.device.disk_rows().is_none() {
                // As for rows on the device, the kernels go on over the rows themselves. A scan costs far more.
                retry(queries, &mut found, |left| on_device(left, asked))?;
            } else if !plan(scan).reads_all_rows() {
                retry(queries, &mut found, |left| on_device(left, scan))?;
            }
        } else {
            let was_combined;
            (found, was_combined) = self.launch_or_combine(queries, asked, selection)?;
            if was_combined && first.can_scan_codes() {
                retry(queries, &mut found, |left| on_device(left, asked))?;
            }
        }
        retry(queries, &mut found, by_rows).map(|()| found)
    }

    /// Searches for the rows in `slots`, which are on the device. The few that need more than one round go
    /// `through_host`.
    pub fn search_stored(
        &self,
        slots: &[u32],
        request: &Request,
        selection: Option<&Selection>,
        through_host: impl FnOnce(&[u32]) -> Result<Neighbors>,
    ) -> Result<Neighbors> {
        let filter = self.filter(selection)?;
        let round = Round { request, filter, reads: Reads::Few, width: request.k.min(filter.allowed) };
        let (lone, _) = self.plan("host", request, filter, 1, self.device.row_type.element, round.reads);
        let mut found = Neighbors::unfilled(slots.len(), round.width, self.backend(), lone.plan())?;
        self.search_in_slices(Queries::Stored(slots), round, &mut found)?;
        retry_by_number(&mut found, |left| through_host(&Vec::from_iter(left.iter().map(|&at| slots[at]))))?;
        Ok(found)
    }

    /// Measures, on the host, the candidates that `by_codes` finds. Each core takes some of the queries from
    /// start to end, so that the GPU walks for one part while the host measures for another.
    fn reranked(
        &self,
        queries: Vectors<'_>,
        rerank: Rerank,
        plan: Plan,
        by_codes: impl Fn(Vectors<'_>) -> Result<Neighbors> + Sync,
    ) -> Result<Neighbors> {
        let len = queries.len();
        let mut found = Neighbors::unfilled(len, rerank.k, self.backend(), plan)?;
        let answer = |part: Vectors<'_>| {
            let Neighbors { ids, distances, counts, width, .. } = by_codes(part)?;
            let measure = |query: usize| {
                let places = query * width..(query + 1) * width;
                let row = part.slice(query..query + 1);
                let reranked = (counts[query] != NEEDS_SCAN)
                    .then(|| rerank.measure(&self.device, row, &ids[places.clone()], &distances[places]));
                let sound = reranked.transpose()?.filter(|reranked| reranked.is_sound);
                Ok(sound.map(|Reranked { hits, .. }| {
                    Vec::from_iter(self.with_ids(hits.into_iter().take(rerank.k)))
                }))
            };
            match part.len() {
                1 => measure(0).map(|hits| vec![hits]),
                len => (0..len).into_par_iter().with_min_len(4).map(measure).collect::<Result<Vec<_>>>(),
            }
        };
        // No part is so small that it would be walked as a smaller batch is.
        let parts = (len / (GraphWalk::most_small_block_walks(self.device.limits) + 1)).max(1);
        let part = |at: usize| queries.slice(at * len / parts..(at + 1) * len / parts);
        for first in (0..parts).step_by(PARTS_AT_ONCE) {
            let answers = match parts {
                1 => vec![answer(queries)?],
                _ => (first..parts.min(first + PARTS_AT_ONCE))
                    .into_par_iter()
                    .map(part)
                    .map(answer)
                    .collect::<Result<_>>()?,
            };
            for (query, hits) in (first * len / parts..).zip(answers.into_iter().flatten()) {
                match hits {
                    Some(hits) => found.fill(query, hits.into_iter(), plan == Plan::Exact),
                    None => found.counts[query] = NEEDS_SCAN,
                }
            }
        }
        Ok(found)
    }

    fn scan_far_rows(
        &self,
        queries: Vectors<'_>,
        k: usize,
        selection: Option<&Selection>,
    ) -> Result<Neighbors> {
        let mut found = Neighbors::unfilled(queries.len(), k, self.backend(), Plan::Exact)?;
        if k == 0 || queries.is_empty() {
            return Ok(found);
        }
        let slots = self.device.len();
        let among: Box<dyn Iterator<Item = u32>> = match selection.and_then(Selection::listed) {
            Some(listed) => Box::new(listed.iter().copied()),
            None => Box::new((0..slots as u32).filter(|&slot| selection.is_none_or(|only| only.has(slot)))),
        };
        let count = selection.map_or(slots, |selection| selection.len(slots));
        let stream = BuildStream::begin(&self.gpu)?;
        let hits = self.device.scan_in_windows(&stream, queries, k, among, count, Stage::unwatched())?;
        (0..queries.len()).for_each(|query| found.fill(query, self.with_ids(hits.of(query)), true));
        Ok(found)
    }

    fn with_ids(&self, hits: impl Iterator<Item = (u32, f32)>) -> impl Iterator<Item = (u64, f32)> {
        let ids = self.device.host_ids.as_ref().expect("the host has the ids of far rows");
        hits.map(|(slot, distance)| (ids[slot as usize], distance))
    }
}

/// Has `round` answer the queries that are left as [`NEEDS_SCAN`]. It may leave some so again.
fn retry(
    queries: Vectors<'_>,
    found: &mut Neighbors,
    round: impl FnOnce(Vectors<'_>) -> Result<Neighbors>,
) -> Result<()> {
    retry_by_number(found, |left| round(Rows::gather(queries, left)?.view()))
}

fn retry_by_number(found: &mut Neighbors, round: impl FnOnce(&[usize]) -> Result<Neighbors>) -> Result<()> {
    let left = Vec::from_iter((0..found.counts.len()).filter(|&query| found.counts[query] == NEEDS_SCAN));
    if left.is_empty() {
        return Ok(());
    }
    let answers = round(&left)?;
    found.scatter(&left, &answers);
    left.iter().zip(answers.counts).for_each(|(&query, count)| found.counts[query] = count);
    Ok(())
}
