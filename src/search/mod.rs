//! How a search is planned, when a walk may stop, and which slots it may return. Pure, and shared by the back ends.

pub(crate) mod patience;
mod plan;
mod selection;

pub(crate) use patience::{DEFAULT_RECALL, LEAST_RECALL, Patience};
pub(crate) use plan::{Effort, MAX_BEAM, Request, ScanSpeed, Walk, WalkPlan};
pub(crate) use selection::{DeviceCopy, FilterGroup, Selection};
