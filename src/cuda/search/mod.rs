//! Runs searches safely for many threads: from host memory, on the caller's stream, or prepared.

mod combiner;
mod descriptor;
mod filter_upload;
mod from_host;
mod layout;
mod on_stream;
mod pinned_batch;
mod pointers;
mod prepared;
mod rounds;
mod searcher;
mod short_lists;
mod workspaces;

#[cfg(test)]
pub(crate) use combiner::{CallKind, Combiner, Pace};
pub use on_stream::PendingSearch;
pub use pointers::{DeviceNeighbors, DeviceQueries};
pub use prepared::PreparedSearch;
pub(crate) use searcher::Searcher;
pub(crate) use short_lists::short_list;
