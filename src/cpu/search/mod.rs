//! Walks and scans, which searches and builds both use.

mod hit;
mod query;
mod router;
pub(crate) mod scan;
mod space;
mod surroundings;
mod walk;

pub(crate) use hit::Hit;
pub(crate) use query::GraphView;
pub(crate) use router::Router;
pub(crate) use space::{Scorer, Space};
pub(crate) use surroundings::surroundings;
pub(crate) use walk::{Lists, Walker, with_walker};
