//! A search from host memory. Each round takes the queries that the last has left, by a surer and slower way.

use rayon::prelude::*;

use super::from_host::Round;
use super::searcher::Searcher;
use crate::cuda::kernels::{MOST_SCANNED_HITS, NEEDS_SCAN};
use crate::cuda::offload::{Queries, Rerank, Reranked};
use crate::cuda::pipeline::{GraphWalk, Reads};
use crate::cuda::runtime::{BuildStream, Priority};
use crate::search::{Effort, FilterGroup, Request, Selection};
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
        selection: &Selection,
    ) -> Result<Neighbors> {
        self.search_in_rounds(queries, request, selection, false)
    }

    /// If the queries `have_walked` in a small launch and given up, that round is left out.
    pub fn search_in_rounds(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: &Selection,
        have_walked: bool,
    ) -> Result<Neighbors> {
        let filter = self.filter(selection, request, queries.len(), queries.element())?;
        let k = request.k.min(filter.most);
        if k == 0 {
            return Neighbors::unfilled(queries.len(), 0, self.backend(), Plan::Exact);
        }
        let exact = Request::exact(request.k);
        let asked = Round { request, filter, reads: Reads::Few, width: k };
        let plan = |round: Round<'_>| {
            self.plan("host", round.request, filter, queries.len(), queries.element(), round.reads).0
        };
        let on_device = |queries: Vectors<'_>, round: Round<'_>| {
            let mut found = Neighbors::unfilled(queries.len(), round.width, self.backend(), Plan::Exact)?;
            self.search_in_slices(Queries::Host(queries), round, &mut found).map(|()| found)
        };
        let by_rows = |queries: Vectors<'_>| {
            let is_near = !self.device.has_far_rows()
                || (self.device.disk_rows().is_none() && filter.args.count as usize <= FEW_FAR_ROWS);
            match is_near {
                true => on_device(queries, Round { request: &exact, reads: Reads::All, ..asked }),
                false => self.scan_far_rows(queries, k, selection),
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
                Ok(self.first_round(part, walk, Plan::Graph)?.0)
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
            let mut was_small = true;
            if have_walked {
                found = Neighbors::unfilled(queries.len(), k, self.backend(), Plan::Graph)?;
                found.counts.fill(NEEDS_SCAN);
            } else {
                (found, was_small) = self.first_round(queries, asked, first.plan())?;
            }
            if was_small && first.can_scan_codes() {
                retry(queries, &mut found, |left| on_device(left, asked))?;
            }
        }
        retry(queries, &mut found, by_rows).map(|()| found)
    }

    /// With a filter for each query. Kernels can read the rows.
    pub fn search_groups(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        groups: &[FilterGroup],
    ) -> Result<Neighbors> {
        let mut found = self.search_in_parts(queries, request, groups)?;
        retry_by_number(&mut found, |left| {
            let narrowed = |group: &FilterGroup| {
                let queries =
                    Vec::from_iter(group.queries.iter().filter_map(|query| left.binary_search(query).ok()));
                (!queries.is_empty()).then(|| FilterGroup { queries, selection: group.selection.clone() })
            };
            let groups = Vec::from_iter(groups.iter().filter_map(narrowed));
            self.search_in_parts(Rows::gather(queries, left)?.view(), &Request::exact(request.k), &groups)
        })?;
        Ok(found)
    }

    /// Searches for the rows in `slots`, which are on the device. The few that need more than one round go
    /// `through_host`.
    pub fn search_stored(
        &self,
        slots: &[u32],
        request: &Request,
        selection: &Selection,
        through_host: impl FnOnce(&[u32]) -> Result<Neighbors>,
    ) -> Result<Neighbors> {
        let filter = self.filter(selection, request, slots.len(), self.device.row_type.element)?;
        let round = Round { request, filter, reads: Reads::Few, width: request.k.min(filter.most) };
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

    fn scan_far_rows(&self, queries: Vectors<'_>, k: usize, selection: &Selection) -> Result<Neighbors> {
        let mut found = Neighbors::unfilled(queries.len(), k, self.backend(), Plan::Exact)?;
        if k == 0 || queries.is_empty() {
            return Ok(found);
        }
        let catalog = &self.device.catalog;
        let listed = selection.is_sparse(catalog).then(|| selection.listed_on_host(catalog)).transpose()?;
        let (among, count): (Box<dyn Iterator<Item = u32>>, _) =
            match listed.as_ref().and_then(|all| all.on_host.as_ref()) {
                Some(listed) => (Box::new(listed.iter().copied()), listed.len()),
                None => (Box::new(catalog.live_slots()), catalog.live()),
            };
        let among = among.filter(|&slot| selection.has(catalog, slot));
        let stream = BuildStream::beside_searches(&self.gpu, Priority::Usual)?;
        let hits = self.device.scan_in_windows(&stream, queries, k, among, count, Stage::unwatched())?;
        (0..queries.len()).for_each(|query| found.fill(query, self.with_ids(hits.of(query)), true));
        Ok(found)
    }

    fn with_ids(&self, hits: impl Iterator<Item = (u32, f32)>) -> impl Iterator<Item = (u64, f32)> {
        hits.map(|(slot, distance)| (self.device.catalog.ids.get(slot), distance))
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
