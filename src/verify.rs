//! Checks an index as its back end holds it.

use crate::error::{Error, Result};
use crate::format::validate;
use crate::graph::{DEGREE, Graph, NO_EDGE};
use crate::index::Index;
use crate::trace::span;

impl Index {
    /// Checks all that a load does, and that the graph leads from its entries to every live row.
    /// A fault is an error of kind [`Corrupt`](crate::ErrorKind::Corrupt) that names it.
    ///
    /// Like a save, it copies a GPU index to the host, unless it has a host copy.
    pub fn verify(&self) -> Result<()> {
        let _span = span!("verify");
        let (_, contents, edits) = self.to_host()?;
        let damaged = |fault| Error::corrupt(format!("the index is damaged: {fault}"));
        validate::contents(&contents, &edits).map_err(damaged)?;

        let mut accounted_for = reachable(&contents.graph);
        edits.removed.iter().for_each(|&slot| accounted_for[slot as usize] = true);
        let mut lost = contents.ids.iter().zip(accounted_for).filter(|&(_, fine)| !fine);
        match lost.next() {
            None => Ok(()),
            Some((id, _)) => {
                let count = 1 + lost.count();
                Err(damaged(format!("no path leads to {count} of its rows, such as the one with id {id}")))
            }
        }
    }
}

/// For each slot of a valid graph, whether a path leads to it from an entry.
fn reachable(graph: &Graph) -> Vec<bool> {
    let lists = graph.edges.as_chunks::<DEGREE>().0;
    let mut reached = vec![false; lists.len()];
    let mut pending = graph.entries.clone();
    pending.iter().for_each(|&entry| reached[entry as usize] = true);
    while let Some(from) = pending.pop() {
        for &to in lists[from as usize].iter().take_while(|&&to| to != NO_EDGE) {
            if !std::mem::replace(&mut reached[to as usize], true) {
                pending.push(to);
            }
        }
    }
    reached
}
