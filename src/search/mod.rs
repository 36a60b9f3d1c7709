//! How a search is planned, when a walk may stop, and which slots it may return. Pure, and shared by the back ends.

mod device_copy;
mod key_set;
pub(crate) mod patience;
mod plan;
mod predicate;
mod program;
mod selection;

pub(crate) use device_copy::{DeviceCopies, DeviceCopy};
pub(crate) use key_set::KeySet;
pub(crate) use patience::{DEFAULT_RECALL, LEAST_RECALL, Patience};
pub(crate) use plan::{Effort, MAX_BEAM, Request, ScanSpeed, Walk, WalkPlan, has_gap};
pub(crate) use predicate::{ALLOW, Branch, Condition, DENY, Predicate};
pub(crate) use program::{Keys, Program, Subject};
pub(crate) use selection::{Compiled, Extent, FilterGroup, Listed, NARROW, Selection, Selections};
