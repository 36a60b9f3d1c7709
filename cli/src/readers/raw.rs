//! A packed array that follows a file's header, read on every core.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};
use bytemuck::Zeroable;
use rayon::prelude::*;

/// Values that one thread decodes at a time: few enough to stay in its cache.
const CHUNK: usize = 1 << 16;

pub fn open(path: &Path) -> Result<File> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() > 0, "it is empty");
    Ok(File::open(path)?)
}

/// What a header claims: `rows` x `dim` values, from `offset` to `end`.
pub struct Array {
    pub file: File,
    pub offset: u64,
    pub end: u64,
    pub rows: usize,
    pub dim: usize,
}

impl Array {
    /// Decodes each value from its `N` bytes. Nothing is allocated unless the claim is true.
    pub fn read<const N: usize, T>(&self, decode: impl Fn([u8; N]) -> T + Sync) -> Result<Vec<T>>
    where
        T: Zeroable + Send,
    {
        self.check_length(N)?;
        let mut values: Vec<T> = bytemuck::try_zeroed_vec(self.rows * self.dim)
            .map_err(|()| anyhow::anyhow!("{} x {} values do not fit in memory", self.rows, self.dim))?;
        values.par_chunks_mut(CHUNK).enumerate().try_for_each_init(Vec::new, |stored, (i, chunk)| {
            stored.resize(chunk.len(), [0; N]);
            self.file.read_exact_at(stored.as_flattened_mut(), self.offset + (i * CHUNK * N) as u64)?;
            chunk.iter_mut().zip(stored).for_each(|(value, bytes)| *value = decode(*bytes));
            anyhow::Ok(())
        })?;
        Ok(values)
    }

    fn check_length(&self, value_bytes: usize) -> Result<()> {
        let (rows, dim) = (self.rows, self.dim);
        let row_bytes = dim as u128 * value_bytes as u128;
        let (has, wanted) = (u128::from(self.end - self.offset), row_bytes.saturating_mul(rows as u128));
        ensure!(
            has >= wanted,
            "it is cut short at row {}: its header promises {rows} rows of {dim} (a partial download?)",
            has / row_bytes
        );
        ensure!(has == wanted, "it holds {has} bytes of values, but {rows} rows of {dim} take {wanted}");
        Ok(())
    }
}
