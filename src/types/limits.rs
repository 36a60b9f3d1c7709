//! The limits on an index and a search. `docs/limits.md` lists them for users.

use super::error::{Error, Result};

/// Search keys hold a slot and one flag in 32 bits.
pub(crate) const MAX_ROWS: usize = i32::MAX as usize;

pub(crate) const MAX_DIM: usize = 8192;

/// The largest magnitude of a value: with it, no distance overflows an `f32`.
pub(crate) const MAX_MAGNITUDE: f32 = 1e16;

pub(crate) const MAX_K: usize = 16_384;

pub(crate) const MAX_ATTRIBUTES: usize = 64;

/// The most comparisons and lists of ids in one filter.
pub(crate) const MAX_CONDITIONS: usize = 1024;

pub(crate) fn check_len(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        return Err(Error::invalid(format!("there are {rows} rows, past the limit of {MAX_ROWS}")));
    }
    Ok(())
}

pub(crate) fn check_dim(dim: usize) -> Result<()> {
    if (1..=MAX_DIM).contains(&dim) {
        return Ok(());
    }
    Err(Error::invalid(format!("the dimension is {dim}, but must be from 1 to {MAX_DIM}")))
}
