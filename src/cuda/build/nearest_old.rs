//! Looks for the old rows that new ones may link to, as hard as a search would for each.
//!
//! A row of a rare kind needs that: the common kind draws its walk away, and it would link only to strangers.

use super::self_search::Scope;
use crate::cuda::offload::Hits;
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::DeviceIndex;
use crate::search::patience::REFERENCE_HIT;
use crate::search::{Effort, Request};
use crate::types::Result;

const PATIENT: Request = Request { k: 80, effort: Effort::ForRecall(0.9), plan: None };
const HASTY: Request = Request { effort: Effort::Fixed(1.0), ..PATIENT };
const SCAN: Request = Request::exact(PATIENT.k);

/// Where the rows have no structure, all walks give up. So only this many rows of a step are scanned for.
const MOST_SCANNED: usize = 1024;

/// All around a row that finds fewer live rows than this may have been removed.
const FEWEST_LIVE: usize = 8;

/// For each of `slots`, the nearest live rows.
pub(crate) fn nearest_old(stream: &BuildStream, index: &DeviceIndex, slots: &[u32]) -> Result<Hits> {
    let search_again = |found: &mut Hits, rows: &[usize], request: &Request, scope: Scope<'_>| {
        let asking = Vec::from_iter(rows.iter().map(|&at| slots[at]));
        index.search_own_rows(stream, &asking, request, scope).map(|better| found.take_answers(rows, &better))
    };
    let with_fewer = |found: &Hits, hits: usize| {
        Vec::from_iter((0..slots.len()).filter(|&at| found.of(at).nth(hits - 1).is_none()))
    };

    let mut found = index.search_own_rows(stream, slots, &PATIENT, Scope::All)?;
    let mut given_up = with_fewer(&found, 1);
    search_again(&mut found, &given_up, &HASTY, Scope::All)?;
    // Those that ended farthest from their hits are the likeliest to have missed their kind.
    let apart = |at: usize| found.of(at).take(REFERENCE_HIT).last().map_or(f32::INFINITY, |hit| hit.1);
    given_up.sort_by(|&a, &b| apart(b).total_cmp(&apart(a)));
    given_up.truncate(MOST_SCANNED);
    search_again(&mut found, &given_up, &SCAN, Scope::ByCodes)?;

    if !index.catalog.removed.is_empty() {
        found.replace_each(|_, hits| {
            Ok(hits.into_iter().filter(|&(slot, _)| index.catalog.is_live(slot)).collect())
        })?;
        let lonely = with_fewer(&found, FEWEST_LIVE);
        search_again(&mut found, &lonely, &SCAN, Scope::All)?;
    }
    Ok(found)
}
