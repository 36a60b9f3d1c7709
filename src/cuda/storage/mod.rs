//! How an index's rows, codes and edges lie in device memory.

mod arena;
mod coder;
mod copy;
mod derived;
mod device_catalog;
mod device_index;
mod edge_store;
mod fill;
mod foreign;
mod frame;
mod growing_buffer;
mod precision;
mod row_access;
mod row_store;
mod scorer;
mod short_code;
mod slot_array;
mod slot_writes;

pub(crate) use arena::{ArenaLayout, allocate_arena, arena_bytes, borrow_arena};
pub(crate) use coder::{Chosen, Coder};
pub(crate) use copy::COPY_PIECE;
pub(crate) use derived::Derived;
pub(crate) use device_index::DeviceIndex;
pub(crate) use foreign::Array;
pub use foreign::DeviceVectors;
pub(crate) use frame::{FRAME_SAMPLE, Frame, padded_dim};
pub(crate) use growing_buffer::GrowingBuffer;
pub(crate) use precision::Precision;
pub(crate) use row_store::{Incoming, RowStore, row_stride};
pub(crate) use scorer::Scorer;
pub(crate) use short_code::{Axes, Misfit, ShortCode};
pub(crate) use slot_array::SlotArray;
