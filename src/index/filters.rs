//! The filters of one search: none, one for all of its queries, or one for each.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::filter::Filter;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use crate::search::{FilterGroup, Selection, Selections};
use crate::types::{Error, Result};

/// Waking other threads takes about this long, so they get only the filters that are left by then.
const ALONE: Duration = Duration::from_millis(1);

/// Fewer new filters than this are not worth another thread.
const LEAST_SHARE: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) enum Filters {
    #[default]
    None,
    Shared(Filter),
    Each(Arc<[Filter]>),
}

impl Filters {
    pub fn check_count(&self, queries: usize) -> Result<()> {
        match self {
            Self::Each(filters) if filters.len() != queries => {
                Err(Error::invalid(format!("there are {} filters for {queries} queries", filters.len())))
            }
            _ => Ok(()),
        }
    }

    /// The one selection of all queries, if finding it takes no work.
    pub fn selected<'a>(&self, snapshot: &'a Snapshot) -> Option<Cow<'a, Arc<Selection>>> {
        match self {
            Self::None => Some(Cow::Borrowed(&snapshot.live)),
            Self::Shared(filter) => filter.selected(snapshot).map(Cow::Owned),
            Self::Each(_) => None,
        }
    }

    /// What each of that many `queries` may return.
    pub fn select(&self, snapshot: &Snapshot, queries: usize) -> Result<Selections> {
        self.check_count(queries)?;
        Ok(match self {
            Self::Shared(filter) => Selections::Shared(filter.select(snapshot)?),
            Self::Each(filters) if queries > 0 => {
                let mut groups = in_live_pool(|| group(filters, snapshot))?;
                if groups.len() == 1 {
                    Selections::Shared(groups.remove(0).selection)
                } else {
                    Selections::Each(groups)
                }
            }
            Self::None | Self::Each(_) => Selections::Shared(snapshot.live.clone()),
        })
    }
}

/// Filters that say the same share a group, whether or not they are clones.
fn group(filters: &[Filter], snapshot: &Snapshot) -> Result<Vec<FilterGroup>> {
    let mut distinct = Vec::new();
    let mut places = HashMap::with_capacity(filters.len());
    let places = Vec::from_iter(filters.iter().map(|filter| {
        *places.entry(filter.identity()).or_insert_with(|| {
            distinct.push(filter);
            distinct.len() - 1
        })
    }));
    let select = |filter: &&Filter| filter.select(snapshot);
    let start = Instant::now();
    // The first is never shared out, or each thread that needs the map of ids would make its own.
    let alone = distinct.iter().enumerate().take_while(|&(at, _)| at == 0 || start.elapsed() < ALONE);
    let first: Vec<_> = alone.map(|(_, filter)| select(filter)).collect::<Result<_>>()?;
    let others: Vec<_> =
        distinct[first.len()..].par_iter().with_min_len(LEAST_SHARE).map(select).collect::<Result<_>>()?;

    let mut groups = Vec::<FilterGroup>::new();
    #[expect(clippy::mutable_key_type, reason = "a program's copies on devices play no part in its hash")]
    let mut by_program = HashMap::with_capacity(distinct.len());
    let group_of = Vec::from_iter(first.iter().chain(&others).map(|selection| {
        *by_program.entry(selection.program()).or_insert_with(|| {
            groups.push(FilterGroup { queries: Vec::new(), selection: selection.clone() });
            groups.len() - 1
        })
    }));
    places.into_iter().enumerate().for_each(|(query, place)| groups[group_of[place]].queries.push(query));
    Ok(groups)
}
