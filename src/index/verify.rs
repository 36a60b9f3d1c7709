//! Checks an index as its back end holds it.

use super::handle::Index;
use crate::format;
use crate::graph::unreached;
use crate::types::{Error, Result};
use crate::util::span;

impl Index {
    /// Checks all that a load does, and that the graph leads from its entries to every live row.
    /// A fault is an error of kind [`Corrupt`](crate::ErrorKind::Corrupt) that names it.
    ///
    /// It reads every row, and holds a copy of the edges in host memory.
    pub fn verify(&self) -> Result<()> {
        let _span = span!("verify");
        self.with_slots(|settings, slots| {
            format::check(&settings, slots)?;
            let unreached = unreached(slots.edges()?.as_chunks().0, &slots.entries());
            let mut lost = unreached.filter(|&slot| slots.catalog().is_live(slot));
            let Some(slot) = lost.next() else { return Ok(()) };
            let count = 1 + lost.count();
            let id = slots.catalog().ids.get(slot);
            Err(Error::corrupt(format!(
                "the index is damaged: no path leads to {count} of its rows, such as the one with id {id}"
            )))
        })
    }
}
