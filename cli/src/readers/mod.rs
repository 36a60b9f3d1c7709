//! The files that people hold their vectors and ids in, one format to a module.

mod bin;
mod ids;
mod matrix;
mod npy;
mod raw;

use std::path::Path;

use anyhow::{Context, Result};

pub use self::matrix::Matrix;

type Reader = fn(&Path) -> Result<Matrix>;

const FORMATS: &[(&str, Reader)] =
    &[("npy", npy::read), ("fbin", bin::read_f32), ("u8bin", bin::read_u8), ("i8bin", bin::read_i8)];

/// Reads a file of vectors, in the format that its suffix names.
pub fn read_vectors(path: &Path) -> Result<Matrix> {
    named(path, |path| {
        let suffixes: Vec<_> = FORMATS.iter().map(|(suffix, _)| format!(".{suffix}")).collect();
        let unknown = || format!("a file of vectors must end in one of {}", suffixes.join(", "));
        let matrix = reader_of(path).with_context(unknown)?(path)?;
        matrix.vectors()?;
        Ok(matrix)
    })
}

/// Whether `path` has the suffix of a file of vectors.
pub fn names_vectors(path: &Path) -> bool {
    reader_of(path).is_some()
}

/// Reads one id for each of `rows` rows, no two alike.
pub fn read_row_ids(path: &Path, rows: usize) -> Result<Vec<u64>> {
    named(path, |path| ids::read_row_ids(path, rows))
}

/// Reads each query's true neighbours from an `.ibin` file.
pub fn read_truth(path: &Path) -> Result<Vec<Vec<u64>>> {
    named(path, bin::read_truth)
}

fn reader_of(path: &Path) -> Option<Reader> {
    let suffix = path.extension()?;
    FORMATS.iter().find(|(known, _)| suffix.eq_ignore_ascii_case(known)).map(|&(_, reader)| reader)
}

fn named<T>(path: &Path, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    read(path).with_context(|| format!("cannot read {}", path.display()))
}
