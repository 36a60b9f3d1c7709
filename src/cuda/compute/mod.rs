//! What the kernels compute, and in which order: building a snapshot, and the launches of a search.
//! Streams, pools and faults are the concern of the modules around this one.

mod build;
mod carve;
mod cells;
#[cfg(all(test, not(loom)))]
mod huge;
mod link;
mod pipeline;
mod precision;
mod records;
mod resident;
mod scan;
mod space;
mod sweep;
mod walk;

pub(crate) use build::peak_build_bytes;
pub(crate) use pipeline::{Io, Pipeline};
pub(crate) use resident::Resident;
