//! How an index's rows, codes and edges lie in device memory.

mod arena;
mod copy;
mod device_index;
mod edge_lists;
mod frame;
mod precision;
mod scorer;

pub(crate) use arena::{ArenaLayout, allocate_arena, arena_bytes, borrow_arena};
pub(crate) use copy::COPY_PIECE;
pub(crate) use device_index::{DeviceIndex, row_stride};
pub(crate) use edge_lists::EdgeLists;
pub(crate) use frame::Frame;
pub(crate) use precision::Precision;
pub(crate) use scorer::Scorer;
