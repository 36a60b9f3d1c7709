//! How an index's rows, codes and edges lie in device memory.

mod arena;
mod coder;
mod copy;
mod device_index;
mod edge_lists;
mod fill;
mod foreign;
mod frame;
mod precision;
mod row_access;
mod row_buffer;
mod row_store;
mod scorer;
mod short_code;

pub(crate) use arena::{ArenaLayout, allocate_arena, arena_bytes, borrow_arena};
pub(crate) use coder::{Chosen, Coder};
pub(crate) use copy::COPY_PIECE;
pub(crate) use device_index::DeviceIndex;
pub(crate) use edge_lists::EdgeLists;
pub(crate) use foreign::Array;
pub use foreign::DeviceVectors;
pub(crate) use frame::{FRAME_SAMPLE, Frame, padded_dim};
pub(crate) use precision::Precision;
pub(crate) use row_buffer::RowBuffer;
pub(crate) use row_store::{Incoming, RowStore, row_stride};
pub(crate) use scorer::Scorer;
pub(crate) use short_code::{Axes, Misfit, ShortCode};
