//! The plain values of the public API, and the limits on them.

pub(crate) mod attributes;
mod bits;
mod device;
mod diagnosis;
mod element;
mod error;
mod ids;
mod limits;
mod metric;
mod neighbors;
mod options;
mod owned_rows;
mod plan;
mod progress;
pub(crate) mod room;
mod vectors;

pub use attributes::{AttributeType, AttributeValue, Attributes};
pub use device::{Backend, Device};
pub use diagnosis::{Diagnosis, Problem, Stack, Status};
pub use element::{Element, ElementType};
pub use error::{Advice, DriverFailure, Error, ErrorKind, Result, Shortfall};
pub(crate) use ids::{check_id_count, check_ids, first_repeat};
pub(crate) use limits::{
    MAX_ATTRIBUTES, MAX_CONDITIONS, MAX_K, MAX_MAGNITUDE, MAX_ROWS, check_dim, check_len,
};
pub use metric::Metric;
pub(crate) use neighbors::Answers;
pub use neighbors::Neighbors;
pub(crate) use options::RowHome;
pub use options::{BuildOptions, LoadOptions, SaveOptions};
pub(crate) use owned_rows::{Rows, copy};
pub use plan::Plan;
pub(crate) use progress::{Progress, Stage};
pub(crate) use vectors::RowType;
pub use vectors::Vectors;
