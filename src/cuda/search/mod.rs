//! Runs searches safely for many threads: from host memory, on the caller's stream, or prepared.

mod filter_upload;
mod from_host;
mod layout;
mod on_device;
mod on_stream;
mod own_filters;
mod pinned_batch;
mod pointers;
mod prepared;
mod rounds;
mod searcher;
mod small;
mod workspaces;

pub use on_stream::PendingSearch;
pub use pointers::{DeviceNeighbors, DeviceQueries};
pub use prepared::PreparedSearch;
pub(crate) use searcher::Searcher;
pub(crate) use small::SharedLaunch;
