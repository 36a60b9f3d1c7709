//! An index as another library's file has it.

use crate::graph::NO_EDGE;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{Metric, Result, Rows};

/// Its rows go by their numbers there.
pub(crate) struct Foreign {
    pub metric: Metric,
    pub rows: Rows,
    pub ids: Vec<u64>,
    /// Rising. Only an index with a graph has any.
    pub removed: Vec<u32>,
    /// Its graph, if it has one.
    pub lists: Option<Lists>,
}

impl Foreign {
    /// With no graph, and with row numbers as ids.
    pub fn numbered(metric: Metric, rows: Rows) -> Result<Self> {
        let len = rows.view().len();
        check_room(&[len * BOOKKEEPING], "the ids")?;
        Ok(Self { metric, rows, ids: (0..len as u64).collect(), removed: Vec::new(), lists: None })
    }
}

pub(crate) struct Lists {
    /// `degree` for each row, in any order; [`NO_EDGE`] in those that are unused.
    pub places: Vec<u32>,
    pub degree: usize,
}

impl Lists {
    pub fn neighbours(&self, row: u32) -> impl Iterator<Item = u32> {
        let list = self.places[row as usize * self.degree..][..self.degree].iter().copied();
        list.filter(move |&other| other != NO_EDGE && other != row)
    }
}
