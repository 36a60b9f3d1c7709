//! Rows of numbers, borrowed or owned, with their element type erased.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use super::element::{Element, ElementType};
use super::error::{Error, Result};
use super::limits::{MAX_MAGNITUDE, check_dim};
use super::room;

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
        self.dim * self.element.bytes()
    }

    /// Rows of the same dimension and type in `bytes`, which are aligned for them.
    pub(crate) fn with_bytes<'b>(&self, bytes: &'b [u8]) -> Vectors<'b> {
        Vectors { bytes, dim: self.dim, element: self.element }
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
            ElementType::I8 => bytes.iter().map(|&x| f32::from(x as i8)).collect(),
            ElementType::U8 => bytes.iter().map(|&x| f32::from(x)).collect(),
        }
    }

    /// The same valid rows as another type. Floats are rounded; a value that does not fit is an error.
    pub(crate) fn convert(&self, element: ElementType) -> Result<Rows> {
        let mut converted = Rows::zeroed(self.len(), self.dim, element)?;
        for (row, to) in converted.bytes_mut().chunks_exact_mut(self.dim * element.bytes()).enumerate() {
            let from = self.wide_row(row);
            let misfit = match element {
                ElementType::F32 => narrow(&from, to, Some),
                ElementType::F16 => narrow(&from, to, |x| Some(f16::from_f32(x)).filter(|x| x.is_finite())),
                ElementType::I8 => narrow(&from, to, |x| Some(x as i8).filter(|&byte| f32::from(byte) == x)),
                ElementType::U8 => narrow(&from, to, |x| Some(x as u8).filter(|&byte| f32::from(byte) == x)),
            };
            if let Some(column) = misfit {
                let value = from[column];
                return Err(Error::invalid(format!(
                    "row {row} has {value} in column {column}, which is no {element}"
                )));
            }
        }
        Ok(converted)
    }

    /// Refuses NaN, infinity and values past [`MAX_MAGNITUDE`]. `noun` is "row" or "query row".
    pub(crate) fn check_values(&self, noun: &str) -> Result<()> {
        let found = match self.element {
            ElementType::F32 => first_refused(self.bytes, |x: f32| x.abs() <= MAX_MAGNITUDE),
            ElementType::F16 => first_refused(self.bytes, f16::is_finite).map(|(at, x)| (at, x.to_f32())),
            ElementType::I8 | ElementType::U8 => None,
        };
        let Some((at, value)) = found else { return Ok(()) };
        let fault = match value {
            _ if value.is_nan() => "NaN".to_owned(),
            _ if value.is_infinite() => "infinity".to_owned(),
            _ => format!("{value:e}, past the limit of {MAX_MAGNITUDE:e},"),
        };
        Err(Error::invalid(format!("{noun} {} has {fault} in column {}", at / self.dim, at % self.dim)))
    }
}

impl fmt::Debug for Vectors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vectors({} x {} {})", self.len(), self.dim, self.element)
    }
}

/// Gives the column of the first value that does not fit.
fn narrow<T: Element>(from: &[f32], to: &mut [u8], fit: impl Fn(f32) -> Option<T>) -> Option<usize> {
    let mut pairs = from.iter().zip(bytemuck::cast_slice_mut::<u8, T>(to));
    pairs.position(|(&from, to)| fit(from).map(|value| *to = value).is_none())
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

/// Owned rows, starting on a cache line.
#[derive(Clone)]
pub(crate) struct Rows {
    lines: Vec<CacheLine>,
    len: usize,
    dim: usize,
    element: ElementType,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl Rows {
    pub fn none(dim: usize, element: ElementType) -> Self {
        Self { lines: Vec::new(), len: 0, dim, element }
    }

    pub fn zeroed(len: usize, dim: usize, element: ElementType) -> Result<Self> {
        let lines = (len * dim * element.bytes()).div_ceil(size_of::<CacheLine>());
        Ok(Self { lines: room::zeros(lines, "the rows")?, len, dim, element })
    }

    pub fn copy_of(rows: Vectors<'_>) -> Result<Self> {
        let mut copy = Self::zeroed(rows.len(), rows.dim, rows.element)?;
        copy.bytes_mut().copy_from_slice(rows.bytes);
        Ok(copy)
    }

    /// Copies of the `chosen` rows.
    pub fn gather(rows: Vectors<'_>, chosen: &[usize]) -> Result<Self> {
        let mut gathered = Self::zeroed(chosen.len(), rows.dim, rows.element)?;
        let places = gathered.bytes_mut().chunks_exact_mut(rows.row_bytes());
        places.zip(chosen).for_each(|(to, &row)| to.copy_from_slice(rows.slice(row..row + 1).bytes));
        Ok(gathered)
    }

    pub fn view(&self) -> Vectors<'_> {
        let bytes = &bytemuck::cast_slice(&self.lines)[..self.byte_len()];
        Vectors { bytes, dim: self.dim, element: self.element }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.byte_len();
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..len]
    }

    fn byte_len(&self) -> usize {
        self.len * self.dim * self.element.bytes()
    }
}
