//! Borrowed rows of numbers, with their element type erased.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use super::element::{Element, ElementType};
use super::error::{Error, Result};
use super::limits::{MAX_MAGNITUDE, check_dim};

/// Borrowed rows, one after another in memory.
#[derive(Clone, Copy)]
pub struct Vectors<'a> {
    /// Aligned for `element`.
    bytes: &'a [u8],
    dim: usize,
    element: ElementType,
}

impl<'a> Vectors<'a> {
    /// Views `values` as rows of `dim` values each. `dim` is from 1 to 8,192.
    pub fn new<T: Element>(values: &'a [T], dim: usize) -> Result<Self> {
        check_dim(dim)?;
        if !values.len().is_multiple_of(dim) {
            let row = values.len() / dim;
            let has = values.len() % dim;
            return Err(Error::invalid(format!("row {row} has {has} values, but the dimension is {dim}")));
        }
        Ok(Self { bytes: bytemuck::cast_slice(values), dim, element: T::TYPE })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.row_bytes()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The number of values in a row.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The type of those values.
    pub fn element(&self) -> ElementType {
        self.element
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.row_type().bytes()
    }

    pub(crate) fn row_type(&self) -> RowType {
        RowType { dim: self.dim, element: self.element }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let width = self.row_bytes();
        Self { bytes: &self.bytes[rows.start * width..rows.end * width], ..*self }
    }

    /// One row as `f32`, copied only if it has another type. Every element type fits an `f32` exactly.
    pub(crate) fn wide_row(&self, row: usize) -> Cow<'a, [f32]> {
        let bytes = self.slice(row..row + 1).bytes;
        match self.element {
            ElementType::F32 => Cow::Borrowed(bytemuck::cast_slice(bytes)),
            ElementType::F16 => Cow::Owned(bytemuck::cast_slice::<u8, f16>(bytes).to_f32_vec()),
            ElementType::Bf16 => Cow::Owned(bytemuck::cast_slice::<u8, bf16>(bytes).to_f32_vec()),
            ElementType::Bit => (0..self.dim).map(|at| f32::from(bytes[at / 8] >> (at % 8) & 1)).collect(),
            ElementType::I8 => bytes.iter().map(|&x| f32::from(x as i8)).collect(),
            ElementType::U8 => bytes.iter().map(|&x| f32::from(x)).collect(),
        }
    }

    /// Refuses NaN, infinity and values past [`MAX_MAGNITUDE`]. `noun` is "row" or "query row".
    pub(crate) fn check_values(&self, noun: &str) -> Result<()> {
        self.check_values_from(noun, 0)
    }

    /// The same, for rows that are numbered from `first`.
    pub(crate) fn check_values_from(&self, noun: &str, first: usize) -> Result<()> {
        let found = match self.element {
            ElementType::F32 => first_refused(self.bytes, |x: f32| x.abs() <= MAX_MAGNITUDE),
            ElementType::F16 => first_refused(self.bytes, f16::is_finite).map(|(at, x)| (at, x.to_f32())),
            ElementType::Bf16 => first_refused(self.bytes, |x: bf16| x.to_f32().abs() <= MAX_MAGNITUDE)
                .map(|(at, x)| (at, x.to_f32())),
            ElementType::I8 | ElementType::U8 | ElementType::Bit => None,
        };
        let Some((at, value)) = found else { return Ok(()) };
        let fault = match value {
            _ if value.is_nan() => "NaN".to_owned(),
            _ if value.is_infinite() => "infinity".to_owned(),
            _ => format!("{value:e}, past the limit of {MAX_MAGNITUDE:e},"),
        };
        Err(Error::invalid(format!(
            "{noun} {} has {fault} in column {}",
            first + at / self.dim,
            at % self.dim
        )))
    }
}

impl fmt::Debug for Vectors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vectors({} x {} {})", self.len(), self.dim, self.element)
    }
}

/// What all rows of an index have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RowType {
    pub dim: usize,
    pub element: ElementType,
}

impl RowType {
    pub fn bytes(self) -> usize {
        self.element.units(self.dim) * self.element.bytes()
    }

    /// `bytes` are whole rows, and aligned for them.
    pub fn view(self, bytes: &[u8]) -> Vectors<'_> {
        Vectors { bytes, dim: self.dim, element: self.element }
    }

    pub fn none(self) -> Vectors<'static> {
        self.view(bytemuck::cast_slice::<f32, u8>(&[]))
    }

    /// How many rows fit in `bytes`, and at least one.
    pub fn rows_in(self, bytes: usize) -> usize {
        (bytes / self.bytes()).max(1)
    }
}

fn first_refused<T: Element + Sync>(bytes: &[u8], accepted: impl Fn(T) -> bool + Sync) -> Option<(usize, T)> {
    const BLOCK: usize = 1024;
    /// Fewer blocks than this are not worth another thread.
    const LEAST_SHARE: usize = 256;
    let values: &[T] = bytemuck::cast_slice(bytes);
    // A block is checked without an early exit, so that the loop vectorises.
    let refused = |block: &[T]| !block.iter().fold(true, |all, &x| all & accepted(x));
    let block = if values.len() < 2 * LEAST_SHARE * BLOCK {
        values.chunks(BLOCK).position(refused)?
    } else {
        values.par_chunks(BLOCK).with_min_len(LEAST_SHARE).position_first(refused)?
    };
    values.iter().copied().enumerate().skip(block * BLOCK).find(|&(_, x)| !accepted(x))
}
