//! The graph as plain data, and the algorithms on it that need no back end.

mod adjacency;
mod catalog;
mod changes;
mod contents;
mod drift;
mod entries;
mod host_edges;
mod hubs;
mod pruning;
mod repair;
mod stored;
mod upkeep;

pub(crate) use adjacency::{
    Adjacency, DEGREE, EdgeLists, Graph, List, NO_EDGE, distinct, filled, mask, padded,
};
pub(crate) use catalog::{Catalog, Labels};
pub(crate) use changes::Changes;
pub(crate) use contents::{Contents, Settings, Slots};
pub(crate) use drift::Drift;
pub(crate) use entries::{MAX_ENTRIES, spread_count, spread_entries};
pub(crate) use host_edges::HostEdges;
pub(crate) use hubs::Hubs;
pub(crate) use pruning::{CELLS_ALPHA, SHORT_LIST, STRICT, TRIES_A_PLACE, WALK_ALPHA, occludes};
pub(crate) use repair::{
    DisjointSets, MissedRowLinker, SpanningTree, connect_by_last_places, detours, islands, splice, unreached,
};
pub(crate) use stored::{Stored, read_rows};
pub(crate) use upkeep::{Editor, Upkeep, Vacancies};
