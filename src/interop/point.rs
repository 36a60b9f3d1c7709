//! A stored row as other libraries measure it.

use std::borrow::Cow;

use crate::distance::{Geometry, unit};
use crate::types::{Metric, Vectors};

pub(crate) struct Point<'a> {
    /// Under the cosine, of unit length or zero.
    values: Cow<'a, [f32]>,
    geometry: Geometry,
}

impl<'a> Point<'a> {
    pub fn new(rows: Vectors<'a>, row: u32, metric: Metric) -> Self {
        let values = rows.wide_row(row as usize);
        match metric {
            Metric::Cosine => Self { values: unit(&values).into(), geometry: Geometry::Dot },
            _ => Self { values, geometry: Geometry::for_search(metric) },
        }
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Smaller is nearer.
    pub fn distance(&self, other: &Self) -> f32 {
        self.geometry.distance(&self.values, &other.values) as f32
    }
}
