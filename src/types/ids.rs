//! Checks the ids that a caller gives.

use rayon::slice::ParallelSliceMut;

use super::error::{Error, Result};
use super::room::{BOOKKEEPING, check_room};

pub(crate) fn check_id_count(ids: &[u64], rows: usize) -> Result<()> {
    if ids.len() != rows {
        return Err(Error::invalid(format!("there are {} ids for {rows} rows", ids.len())));
    }
    Ok(())
}

pub(crate) fn check_ids(ids: &[u64], rows: usize) -> Result<()> {
    check_id_count(ids, rows)?;
    check_room(&[ids.len() * BOOKKEEPING], "the ids")?;
    match first_repeat(ids) {
        Some((first, again)) => {
            Err(Error::invalid(format!("row {again} repeats id {} of row {first}", ids[again])))
        }
        None => Ok(()),
    }
}

/// The earliest row whose id an earlier row has, after that earlier row.
pub(crate) fn first_repeat(ids: &[u64]) -> Option<(usize, usize)> {
    if ids.is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut sorted: Vec<(u64, usize)> = ids.iter().copied().zip(0..).collect();
    sorted.par_sort_unstable();
    let repeats = sorted.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    repeats.map(|pair| (pair[0].1, pair[1].1)).min_by_key(|&(_, later)| later)
}
