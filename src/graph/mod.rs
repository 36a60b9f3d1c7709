//! The graph as plain data, and the algorithms on it that need no back end.

mod adjacency;
mod contents;
mod edge_pool;
mod entries;
mod hubs;
mod pruning;
mod repair;
mod stored;

pub(crate) use adjacency::{Adjacency, DEGREE, Graph, List, NO_EDGE, filled, padded};
pub(crate) use contents::{Contents, Edits, Settings, Slots};
pub(crate) use edge_pool::EdgePool;
pub(crate) use entries::{MAX_ENTRIES, spread_entries};
pub(crate) use hubs::Hubs;
pub(crate) use pruning::{CELLS_ALPHA, STRICT, WALK_ALPHA, occludes};
pub(crate) use repair::{
    DisjointSets, MissedRowLinker, SpanningTree, connect_by_last_places, detours, islands, splice, unreached,
};
pub(crate) use stored::{Stored, read_rows};
