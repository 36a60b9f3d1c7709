//! Owners of the driver's resources: contexts, streams, events and memory. None leaks when a call fails.

mod budget;
mod build_stream;
pub(crate) mod capture;
mod completion;
mod completion_guard;
mod context;
mod gpu;
mod in_flight;
mod mapped_buffer;
mod memory;
mod module;
mod pinned_rows;
mod pool;
mod recycler;
mod staging;
mod stream;
mod stream_guard;
mod stream_pool;
mod system;

pub(crate) use budget::Budget;
pub(crate) use build_stream::BuildStream;
pub(crate) use capture::GraphOwned;
pub(crate) use completion_guard::CompletionGuard;
pub(crate) use context::{Context, call};
#[cfg(test)]
pub(crate) use gpu::Switches;
pub(crate) use gpu::{Gpu, Limits};
pub(crate) use in_flight::Operation;
pub(crate) use mapped_buffer::MappedBuffer;
pub(crate) use memory::DeviceBuffer;
pub(crate) use pinned_rows::PinnedRows;
pub(crate) use pool::{MemoryPool, PoolBuffer};
pub(crate) use stream::{Event, OwnedStream, Priority, StreamRef, WATCH_TIME};
pub(crate) use stream_guard::StreamGuard;
pub(crate) use stream_pool::PINNED_BYTES;
#[cfg(all(test, not(loom)))]
pub(crate) use system::System;
pub use system::free_bytes;
pub(crate) use system::{require, select};
