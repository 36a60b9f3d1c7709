//! Searches in which the host takes part: those of a build, and those of rows that are far from the kernels.

mod hits;
mod rerank;
mod step;
mod windows;

pub(crate) use hits::Hits;
pub(crate) use rerank::{Rerank, Reranked};
pub(crate) use step::Queries;
