//! Builds, loads and extends an index on the device.

mod axes;
mod cells;
mod changes;
mod coding;
mod entries;
mod footprint;
mod insert;
mod link;
mod load;
mod nearest_old;
mod repair;
mod self_search;
mod spool;
mod stages;
mod survey;

pub(crate) use footprint::Footprint;
pub(crate) use spool::Spool;
