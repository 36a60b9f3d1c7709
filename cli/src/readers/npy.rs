//! NumPy's `.npy`.

use std::io::Seek;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use rayon::prelude::*;
use warpwalk::f16;

use super::matrix::{Matrix, Values};
use super::raw::{self, Array};

pub fn read(path: &Path) -> Result<Matrix> {
    let mut file = raw::open(path)?;
    let header = NpyHeader::from_reader(&file).context("it has no valid .npy header")?;
    ensure!(!header.uses_pickled_array(), "it is an object array, which is a pickle: save a numeric array");
    let DType::Plain(dtype) = header.dtype() else { bail!("it holds records: save a numeric array") };
    let (rows, dim) = match *header.shape() {
        [dim] => (1, dim as usize),
        [rows, dim] => (rows as usize, dim as usize),
        ref shape => bail!("its shape is {shape:?}, but must be (rows, dimension), or (dimension,) for one"),
    };
    let array = Array { offset: file.stream_position()?, end: file.metadata()?.len(), file, rows, dim };
    let stored = Stored { array, endianness: dtype.endianness(), order: header.order() };
    let values = match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Float, 8) => Values::F32(stored.read(|bytes| narrow(f64::from_le_bytes(bytes)))?),
        (TypeChar::Float, 4) => Values::F32(stored.read(f32::from_le_bytes)?),
        (TypeChar::Float, 2) => Values::F16(stored.read(f16::from_le_bytes)?),
        (TypeChar::Int, 1) => Values::I8(stored.read(i8::from_le_bytes)?),
        (TypeChar::Uint, 1) => Values::U8(stored.read(u8::from_le_bytes)?),
        _ => bail!("its dtype is {dtype}, not float16, 32 or 64, int8 or uint8: save .astype('float32')"),
    };
    Ok(Matrix { values, rows, dim })
}

/// A finite value stays finite, so that one too large is not reported as an infinity.
fn narrow(value: f64) -> f32 {
    if value.is_finite() { (value as f32).clamp(f32::MIN, f32::MAX) } else { value as f32 }
}

struct Stored {
    array: Array,
    endianness: Endianness,
    order: Order,
}

impl Stored {
    /// The values in row order. `decode` takes little-endian bytes.
    fn read<const N: usize, T>(&self, decode: impl Fn([u8; N]) -> T + Sync) -> Result<Vec<T>>
    where
        T: Pod + Send + Sync,
    {
        let values = match self.endianness {
            Endianness::Big => self.array.read(|mut bytes: [u8; N]| {
                bytes.reverse();
                decode(bytes)
            })?,
            _ => self.array.read(decode)?,
        };
        let by_column = self.order == Order::Fortran && !values.is_empty();
        Ok(if by_column { transpose(&values, self.array.rows, self.array.dim) } else { values })
    }
}

fn transpose<T: Pod + Send + Sync>(columns: &[T], rows: usize, dim: usize) -> Vec<T> {
    // Taking rows in bands uses each cache line of a column whole.
    const BAND: usize = 64;
    let mut values = bytemuck::zeroed_vec(columns.len());
    values.par_chunks_mut(BAND * dim).enumerate().for_each(|(band, values)| {
        for (at, column) in columns.chunks(rows).enumerate() {
            values.chunks_mut(dim).zip(&column[band * BAND..]).for_each(|(row, &value)| row[at] = value);
        }
    });
    values
}
