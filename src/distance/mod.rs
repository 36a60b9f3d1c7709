//! Distances and lengths on the host, from whole rows.

mod geometry;
mod sums;

pub(crate) use geometry::{Geometry, INVERSION, inversion, unit};
pub(crate) use sums::{dot, length, sum_pairs, widest};
