//! `.fbin`, `.u8bin`, `.i8bin` and `.ibin`: two little-endian `u32` (rows, columns), then the rows.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::matrix::{Matrix, Values};
use super::raw::{self, Array};

pub fn read_f32(path: &Path) -> Result<Matrix> {
    read(path, |array| array.read(f32::from_le_bytes).map(Values::F32))
}

pub fn read_u8(path: &Path) -> Result<Matrix> {
    read(path, |array| array.read(u8::from_le_bytes).map(Values::U8))
}

pub fn read_i8(path: &Path) -> Result<Matrix> {
    read(path, |array| array.read(i8::from_le_bytes).map(Values::I8))
}

pub fn read_truth(path: &Path) -> Result<Vec<Vec<u64>>> {
    let mut array = open(path)?;
    ensure!(array.dim > 0, "it has no neighbours for a query");
    // An f32 distance for each id may follow the ids.
    let bytes = array.end - array.offset;
    if Some(bytes as usize) == (array.rows * array.dim).checked_mul(8) {
        array.end -= bytes / 2;
    }
    let ids = array.read(|bytes| u64::from(u32::from_le_bytes(bytes)))?;
    Ok(ids.chunks(array.dim).map(<[u64]>::to_vec).collect())
}

fn read(path: &Path, values: impl FnOnce(&Array) -> Result<Values>) -> Result<Matrix> {
    let array = open(path)?;
    Ok(Matrix { values: values(&array)?, rows: array.rows, dim: array.dim })
}

fn open(path: &Path) -> Result<Array> {
    let mut file = raw::open(path)?;
    let mut header = [[0; 4]; 2];
    file.read_exact(header.as_flattened_mut()).context("it is cut short in its header")?;
    let [rows, dim] = header.map(|bytes| u32::from_le_bytes(bytes) as usize);
    Ok(Array { offset: size_of_val(&header) as u64, end: file.metadata()?.len(), file, rows, dim })
}
