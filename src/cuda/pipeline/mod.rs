//! A search as a list of launches. Nothing here calls the driver.

mod code_scan;
mod filter;
mod launches;
mod parts;
mod scan;
mod walk;

pub(crate) use code_scan::SCANNED;
pub(crate) use filter::DeviceFilter;
pub(crate) use launches::{BatchAddresses, FEW_QUERIES, Launches, Pipeline, Reads};
pub(crate) use parts::Parts;
pub(crate) use walk::{GraphWalk, tail_sigmas};
