//! Builds and extends a graph, by Vamana's insertion (Subramanya et al., NeurIPS 2019) in growing batches.
//!
//! Each parallel step reads only what earlier steps wrote, so the result does not depend on the number of
//! threads.

mod bypass;
mod draft;
mod insert;
mod link;
mod order;
mod outliers;
mod products;
mod progress;
mod prune;
mod repair;
mod reverse_edges;
mod stages;

pub(crate) use bypass::bypassed;
pub(crate) use draft::Draft;
pub(crate) use link::{Linker, Route};
pub(crate) use repair::make_findable;
pub(crate) use stages::build;
