//! `.fvecs`, `.bvecs` and `.ivecs`: each row is its dimension, a little-endian `i32`, then its values.

use anyhow::{Result, bail, ensure};

use super::packed::{Array, Layout, Scalar, Source};

pub fn open(source: Source, scalar: Scalar) -> Result<Array> {
    let dim = i32::from_le_bytes(source.header()?);
    ensure!(dim > 0, "row 0 has dimension {dim}");
    let bytes = source.len()?;
    let row_bytes = 4 + dim as u64 * scalar.bytes();
    let rows = bytes / row_bytes;
    let array = Array::new(source, 0, &[rows, dim as u64], scalar)?;
    let array = Array { layout: Layout::CountedRows, end: rows * row_bytes, ..array };
    if array.end < bytes {
        // An earlier row of another dimension would be the real cause.
        let mut batches = array.batches()?;
        while batches.done < batches.rows {
            batches.next(1 << 20, None)?;
        }
        bail!("it is cut short at row {rows}, or that row's dimension is not {dim} (a partial download?)");
    }
    Ok(array)
}
