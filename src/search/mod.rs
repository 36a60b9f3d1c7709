//! How a search is planned, and which slots it may return. Pure, and shared by the back ends.

mod calibrate;
mod plan;
mod selection;

pub(crate) use calibrate::{SAMPLE, least_effort_on_sample};
pub(crate) use plan::{FilteredWalk, Request, Walk};
pub(crate) use selection::{DeviceCopy, FilterGroup, Selection};
