//! Searches an index for its own rows, while it is being built or written.

use crate::cuda::kernels::MOST_SCANNED_HITS;
use crate::cuda::offload::{Hits, Queries, Rerank};
use crate::cuda::pipeline::{FEW_QUERIES, Reads};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::DeviceIndex;
use crate::search::Request;
use crate::types::{Plan, Result, Stage};

/// The most host memory that the rows of one part of a search take.
const QUERY_BYTES: usize = 32 << 20;

/// The queries whose candidates the host holds at once. Fresh memory for more costs more than their search.
const RERANKED: usize = 4096;

/// Which slots a row may find. All but the first are for exact searches.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope<'a> {
    /// A walk may also find tombstones.
    All,
    /// The live ones, of which the codes rule out most. A row whose neighbours they cannot resolve may get no hits.
    ByCodes,
    /// These, but for the row itself, which is one of them.
    Among(&'a [u32]),
    Entries,
}

impl DeviceIndex {
    /// How many rows one part of such a search holds.
    pub fn self_search_room(&self) -> usize {
        QUERY_BYTES / self.descriptor.rows.stride as usize
    }

    /// `slots` may lie past the index's own count, if their rows are stored.
    pub fn search_own_rows(
        &self,
        stream: &BuildStream,
        slots: &[u32],
        request: &Request,
        scope: Scope<'_>,
    ) -> Result<Hits> {
        self.search_watched(stream, slots, request, scope, Stage::unwatched())
    }

    pub fn search_watched(
        &self,
        stream: &BuildStream,
        slots: &[u32],
        request: &Request,
        scope: Scope<'_>,
        stage: Stage<'_>,
    ) -> Result<Hits> {
        let among = match scope {
            Scope::All | Scope::ByCodes => None,
            Scope::Among(among) => Some(among),
            Scope::Entries => Some(&*self.entries),
        };
        let finds_itself = matches!(scope, Scope::Among(_));
        let asked = Request { k: request.k + usize::from(finds_itself), ..*request };
        let mut hits = Hits::none(0, asked.k)?;
        let at_once = match scope {
            // A longer scan of the codes would keep searches off the GPU.
            Scope::ByCodes => FEW_QUERIES,
            Scope::All if self.has_far_rows() => RERANKED,
            _ => usize::MAX,
        };
        let reads = if scope == Scope::ByCodes { Reads::Fewest } else { Reads::Few };
        let parts = slots.chunks(self.self_search_room().min(at_once));
        let share = (parts.len() as f32).recip();
        for (at, part) in parts.enumerate() {
            let stage = stage.part(at as f32 * share, (at + 1) as f32 * share);
            hits.extend(match self.has_far_rows() {
                true => self.search_far_rows(stream, part, &asked, among, reads, stage)?,
                false => self.search_on(stream, Queries::Stored(part), &asked, among, reads, asked.k)?,
            });
            stage.report(1.0)?;
        }
        if finds_itself {
            hits.replace_each(|row, found| {
                Ok(found.into_iter().filter(|&(slot, _)| slot != slots[row]).take(request.k).collect())
            })?;
        }
        Ok(hits)
    }

    fn search_far_rows(
        &self,
        stream: &BuildStream,
        slots: &[u32],
        request: &Request,
        among: Option<&[u32]>,
        reads: Reads,
        stage: Stage<'_>,
    ) -> Result<Hits> {
        let rows = self.fetched(stream, slots)?;
        let rows = rows.view();
        if let Some(among) = among {
            return self.scan_in_windows(stream, rows, request.k, among.iter().copied(), among.len(), stage);
        }
        let has_codes = self.scorer().code_bits().is_some();
        let is_scan = self.own_filter(request, rows.element()).0 == Plan::Exact;
        if is_scan && !(has_codes && reads == Reads::Fewest) {
            let live = (0..self.len() as u32).filter(|&slot| self.catalog.is_live(slot));
            return self.scan_in_windows(
                stream,
                rows,
                request.k,
                live,
                self.len() - self.catalog.removed.len(),
                stage,
            );
        }
        if !has_codes {
            return self.search_on(stream, Queries::Host(rows), request, None, Reads::All, request.k);
        }
        let rerank = Rerank::new(request);
        let (request, width) = match is_scan {
            true => (&Request::exact(MOST_SCANNED_HITS), MOST_SCANNED_HITS),
            false => (request, rerank.width()),
        };
        let found = self.search_on(stream, Queries::Host(rows), request, None, Reads::None, width)?;
        let mut hits = Hits::none(slots.len(), rerank.k)?;
        hits.replace_each(|row, _| {
            let (slots, estimates) = found.places(row);
            Ok(rerank.measure(self, rows.slice(row..row + 1), slots, estimates)?.hits)
        })?;
        Ok(hits)
    }
}
