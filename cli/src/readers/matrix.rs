//! Rows in memory, as a reader gives them.

use std::ops::Range;

use anyhow::ensure;
use bytemuck::{Pod, try_cast_vec};
use warpwalk::{Result, Vectors, f16};

use super::attributes::Cells;

/// An index's limit.
const MAX_ROWS: usize = i32::MAX as usize;

/// Values of one of the types that an index stores.
pub enum Values {
    F32(Vec<f32>),
    F16(Vec<f16>),
    I8(Vec<i8>),
    U8(Vec<u8>),
}

impl Values {
    /// Their memory, if it suits another type.
    pub fn into_room<T: Pod>(self) -> Option<Vec<T>> {
        match self {
            Self::F32(values) => try_cast_vec(values).ok(),
            Self::F16(values) => try_cast_vec(values).ok(),
            Self::I8(values) => try_cast_vec(values).ok(),
            Self::U8(values) => try_cast_vec(values).ok(),
        }
    }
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

/// What a file of vectors gave.
pub struct Rows<M = Matrix> {
    pub matrix: M,
    pub ids: Option<Vec<u64>>,
    /// Those that the choice names, in its order.
    pub attributes: Vec<Cells>,
    /// Choices that were made for the user, who should hear of them.
    pub notes: Vec<String>,
    /// Why a column may not be a dimension. See [`Rows::settle`].
    pub doubt: Option<anyhow::Error>,
}

impl Rows {
    /// Refuses rows that are in doubt, unless they have `dim`, the dimension of the index that they are for.
    pub fn settle(mut self, dim: Option<usize>) -> anyhow::Result<Self> {
        match self.doubt.take() {
            Some(doubt) if dim != Some(self.matrix.dim) => Err(doubt),
            _ => Ok(self),
        }
    }
}

/// Gathers rows from a format in which each has its own length.
#[derive(Default)]
pub struct Lists<T> {
    pub values: Vec<T>,
    pub rows: usize,
    /// 0 until there has been a row.
    pub dim: usize,
}

impl<T> Lists<T> {
    /// Makes a row of the values that were pushed since the last.
    pub fn end_row(&mut self) -> anyhow::Result<()> {
        let len = self.values.len() - self.rows * self.dim;
        ensure!(self.dim == 0 || len == self.dim, "it has {len} values, but row 0 has {}", self.dim);
        check_shape(self.rows + 1, len)?;
        self.rows += 1;
        self.dim = len;
        Ok(())
    }

    pub fn into_matrix(self, typed: fn(Vec<T>) -> Values) -> anyhow::Result<Matrix> {
        ensure!(self.rows > 0, "it has no rows");
        Ok(Matrix { values: typed(self.values), rows: self.rows, dim: self.dim })
    }
}

/// Refuses what no index takes, so that the rest of its file need not be read.
pub fn check_shape(rows: usize, dim: usize) -> anyhow::Result<()> {
    Vectors::new::<u8>(&[], dim)?;
    ensure!(rows <= MAX_ROWS, "there are {rows} rows, past the limit of {MAX_ROWS}");
    Ok(())
}

/// A finite value stays finite, so that one too large is not reported as an infinity.
pub fn narrow(value: f64) -> f32 {
    if value.is_finite() { (value as f32).clamp(f32::MIN, f32::MAX) } else { value as f32 }
}
