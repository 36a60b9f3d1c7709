//! Builds and extends a graph, by Vamana's insertion (Subramanya et al., NeurIPS 2019) in growing batches.
//!
//! Each parallel step reads only what earlier steps wrote, so the result does not depend on the number of
//! threads.

mod draft;
mod insert;
mod link;
mod order;
mod products;
mod progress;
mod prune;
mod repair;
mod reverse_edges;
mod stages;

pub(crate) use draft::Draft;
pub(crate) use link::{Linker, Routed};
pub(crate) use repair::connect;
pub(crate) use stages::build;
