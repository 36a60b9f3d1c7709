//! The CUDA back end. `compute` decides what to launch; the rest runs that safely.

mod capture;
mod codes;
mod combiner;
mod compute;
mod context;
mod descriptor;
mod diagnosis;
mod driver;
mod flight;
mod fork;
mod free;
mod gpu;
mod host_copy;
mod host_rows;
mod host_search;
mod index;
mod kernels;
mod lanes;
mod layout;
mod mailbox;
mod memory;
mod module;
mod pointers;
mod pool;
mod ports;
mod prepared;
mod sieve;
#[cfg(test)]
#[cfg_attr(loom, allow(dead_code))]
mod simulated;
mod staging;
mod stream;
mod stream_search;
mod system;
#[cfg(test)]
mod tests;
mod tickets;
mod user_stream;
mod work;

pub(crate) use compute::peak_build_bytes;
pub(crate) use diagnosis::{cause_and_remedy, describe};
pub use free::free_bytes;
pub(crate) use gpu::{Gpu, Limits};
pub(crate) use host_rows::HostRows;
pub(crate) use index::CudaIndex;
pub(crate) use memory::DeviceBuffer;
pub use pointers::{DeviceNeighbors, DeviceQueries};
pub use prepared::PreparedSearch;
pub(crate) use sieve::Uploaded;
pub use stream_search::PendingSearch;
pub(crate) use system::select;
pub use user_stream::{Buffer, Stream, Value};
pub(crate) use work::Work;
