//! Builds, loads and extends an index on the device.

mod append;
mod cells;
mod coding;
mod entries;
mod insert;
mod link;
mod repair;
mod self_search;
mod stages;
mod survey;

pub(crate) use stages::peak_build_bytes;
