//! What the kernels compute, and in which order: building and extending a snapshot, and the launches of a search.
//! Streams, pools and faults are the concern of the modules around this one.

mod append;
mod build;
mod carve;
mod cells;
mod copy;
mod entries;
#[cfg(all(test, not(loom)))]
mod huge;
mod insert;
mod link;
mod lists;
mod mend;
mod pipeline;
mod precision;
mod probe;
mod records;
mod resident;
mod scan;
mod space;
mod sweep;
mod walk;

pub(crate) use build::peak_build_bytes;
pub(crate) use lists::Lists;
pub(crate) use pipeline::{Io, Pipeline, Sieve, UNSETTLED};
pub(crate) use resident::Resident;
