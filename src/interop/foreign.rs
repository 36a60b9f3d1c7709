//! An index as another library's file has it.

use crate::graph::NO_EDGE;
use crate::types::{Metric, Rows};

/// Its rows go by their numbers there.
pub(crate) struct Foreign {
    pub metric: Metric,
    pub rows: Rows,
    pub ids: Vec<u64>,
    /// Rising.
    pub removed: Vec<u32>,
    /// `degree` places for each row, in any order; [`NO_EDGE`] in those that are unused.
    pub lists: Vec<u32>,
    pub degree: usize,
}

impl Foreign {
    pub fn neighbours(&self, row: u32) -> impl Iterator<Item = u32> {
        let list = self.lists[row as usize * self.degree..][..self.degree].iter().copied();
        list.filter(move |&other| other != NO_EDGE && other != row)
    }
}
