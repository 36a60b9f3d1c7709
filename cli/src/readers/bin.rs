//! `.fbin`, `.u8bin`, `.i8bin` and `.ibin`: two little-endian `u32` (rows, columns), then the rows.

use anyhow::Result;

use super::packed::{Array, Scalar, Source};

pub fn open(source: Source, scalar: Scalar) -> Result<Array> {
    let header: [[u8; 4]; 2] = source.header()?;
    let shape = header.map(|bytes| u64::from(u32::from_le_bytes(bytes)));
    Array::new(source, size_of_val(&header) as u64, &shape, scalar)
}

pub fn open_truth(source: Source) -> Result<Array> {
    let mut array = open(source, Scalar::U32)?;
    // An f32 distance for each id may follow the ids.
    let bytes = array.end - array.offset;
    if Some(bytes as usize) == (array.rows * array.dim).checked_mul(8) {
        array.end -= bytes / 2;
    }
    Ok(array)
}
