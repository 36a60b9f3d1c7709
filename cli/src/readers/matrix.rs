//! Rows in memory, as a reader gives them.

use std::ops::Range;

use warpwalk::{Result, Vectors, f16};

/// Values of one of the types that an index stores.
pub enum Values {
    F32(Vec<f32>),
    F16(Vec<f16>),
    I8(Vec<i8>),
    U8(Vec<u8>),
}

/// `rows` rows of `dim` values each, one after another.
pub struct Matrix {
    pub values: Values,
    pub rows: usize,
    pub dim: usize,
}

impl Matrix {
    pub fn vectors(&self) -> Result<Vectors<'_>> {
        self.slice(0..self.rows)
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.values {
            Values::F32(values) => bytemuck::cast_slice(values),
            Values::F16(values) => bytemuck::cast_slice(values),
            Values::I8(values) => bytemuck::cast_slice(values),
            Values::U8(values) => values,
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Result<Vectors<'_>> {
        let range = rows.start * self.dim..rows.end * self.dim;
        match &self.values {
            Values::F32(values) => Vectors::new(&values[range], self.dim),
            Values::F16(values) => Vectors::new(&values[range], self.dim),
            Values::I8(values) => Vectors::new(&values[range], self.dim),
            Values::U8(values) => Vectors::new(&values[range], self.dim),
        }
    }
}
