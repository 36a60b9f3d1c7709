//! An index as plain host data: what a file holds, and what back ends exchange.

use super::adjacency::{DEGREE, Graph};
use crate::types::room::check_room;
use crate::types::{Backend, Metric, Result, Rows};

/// The choices that an index keeps, through a save and a load too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub metric: Metric,
    pub seed: u64,
    /// The effort that `tune` chose, if it was called.
    pub tuned: Option<f32>,
    pub built_on: Backend,
}

/// Rows, ids and edges, all in slot order. Codes are left out: each back end derives its own.
#[derive(Clone)]
pub(crate) struct Contents {
    pub rows: Rows,
    pub ids: Vec<u64>,
    pub graph: Graph,
}

/// What writes have done to the contents since they were built.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edits {
    /// Slots that no search returns, rising. Their ids may be in use again.
    pub removed: Vec<u32>,
    /// How many of the last slots were added.
    pub appended: usize,
}

impl Contents {
    /// Checks that the host has room for the contents of `slots` rows.
    pub fn check_room(slots: usize, row_bytes: usize) -> Result<()> {
        check_room(
            &[row_bytes, size_of::<u64>(), DEGREE * size_of::<u32>()].map(|bytes| slots * bytes),
            "a copy of the index",
        )
    }
}
