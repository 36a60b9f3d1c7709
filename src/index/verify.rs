//! Checks an index as its back end holds it.

use super::handle::Index;
use super::pools::in_live_pool;
use crate::format::validate;
use crate::graph::unreached;
use crate::types::{Error, Result};
use crate::util::span;

impl Index {
    /// Checks all that a load does, and that the graph leads from its entries to every live row.
    /// A fault is an error of kind [`Corrupt`](crate::ErrorKind::Corrupt) that names it.
    ///
    /// Like a save, it copies a GPU index to the host, unless it has a host copy.
    pub fn verify(&self) -> Result<()> {
        let _span = span!("verify");
        let (_, contents, edits) = self.to_host()?;
        let damaged = |fault| Error::corrupt(format!("the index is damaged: {fault}"));
        in_live_pool(|| validate::contents(&contents, &edits).map_err(damaged))?;

        let unreached = unreached(contents.graph.edges.as_chunks().0, &contents.graph.entries);
        let live = unreached.filter(|slot| edits.removed.binary_search(slot).is_err());
        let mut lost = live.map(|slot| contents.ids[slot as usize]);
        match lost.next() {
            None => Ok(()),
            Some(id) => {
                let count = 1 + lost.count();
                Err(damaged(format!("no path leads to {count} of its rows, such as the one with id {id}")))
            }
        }
    }
}
