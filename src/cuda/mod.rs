//! The CUDA back end.

mod build;
mod driver;
mod edit;
mod index;
mod kernels;
mod offload;
mod pipeline;
mod runtime;
mod search;
#[cfg(test)]
#[cfg_attr(loom, allow(dead_code))]
mod simulated;
mod storage;
mod user_stream;

pub(crate) use build::Spool;
pub(crate) use driver::{cause_and_remedy, describe};
pub(crate) use edit::CudaEdit;
pub(crate) use index::{CudaIndex, peak_build_bytes};
#[cfg(test)]
pub(crate) use runtime::Switches;
pub use runtime::free_bytes;
#[cfg(all(test, not(loom)))]
pub(crate) use runtime::{BuildStream, PinnedRows, System};
pub(crate) use runtime::{Gpu, WATCH_TIME, select};
pub use search::{DeviceNeighbors, DeviceQueries, PendingSearch, PreparedSearch};
pub(crate) use search::{Searcher, SharedLaunch};
#[cfg(test)]
pub(crate) use simulated::{Kind, Mishap, PER_THREAD, Simulated};
pub use storage::DeviceVectors;
pub(crate) use storage::Incoming;
pub use user_stream::{Buffer, Stream, Value};
