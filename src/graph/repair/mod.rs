//! Repairs what pruning leaves behind: rows that a walk misses, and rows that no path leads to.
//!
//! Finding those rows takes searches, so each back end, and an import, does that in its own way.

mod detours;
mod islands;
mod missed;
mod reach;
mod spanning_tree;

pub(crate) use detours::{detours, splice};
pub(crate) use islands::{DisjointSets, islands};
pub(crate) use missed::MissedRowLinker;
pub(crate) use reach::{connect_by_last_places, unreached};
pub(crate) use spanning_tree::SpanningTree;
