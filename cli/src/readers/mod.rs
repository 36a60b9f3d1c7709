//! The files that people hold their vectors and ids in, one format to a module.

mod arrays;
mod bin;
mod choice;
mod hdf5;
mod ids;
mod jsonl;
mod matrix;
mod npy;
mod npz;
mod packed;
mod parquet;
mod safetensors;
mod table;
mod vecs;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpwalk::Metric;

pub use self::choice::{Choice, IdChoice};
pub use self::matrix::{Matrix, Rows};
use self::packed::Scalar::{F32, I8, I32, U8};
use self::packed::Source;
use crate::output;

#[derive(Clone, Copy)]
enum Format {
    /// One array, with no name.
    Single(fn(File) -> Result<Matrix>),
    /// Named arrays or columns.
    Named(fn(File, &Choice) -> Result<Rows>),
    Text(fn(&str, &Choice) -> Result<Rows>),
    Hdf5,
}

const FORMATS: &[(&str, Format)] = &[
    ("npy", Format::Single(|file| npy::open(Source::File(file))?.matrix())),
    ("fbin", Format::Single(|file| bin::open(Source::File(file), F32)?.matrix())),
    ("u8bin", Format::Single(|file| bin::open(Source::File(file), U8)?.matrix())),
    ("i8bin", Format::Single(|file| bin::open(Source::File(file), I8)?.matrix())),
    ("fvecs", Format::Single(|file| vecs::open(Source::File(file), F32)?.matrix())),
    ("bvecs", Format::Single(|file| vecs::open(Source::File(file), U8)?.matrix())),
    ("ivecs", Format::Single(|file| vecs::open(Source::File(file), I32)?.matrix())),
    ("npz", Format::Named(npz::read)),
    ("safetensors", Format::Named(safetensors::read)),
    ("parquet", Format::Named(parquet::read)),
    ("pq", Format::Named(parquet::read)),
    ("hdf5", Format::Hdf5),
    ("h5", Format::Hdf5),
    ("jsonl", Format::Text(jsonl::parse)),
    ("ndjson", Format::Text(jsonl::parse)),
    ("csv", Format::Text(table::parse)),
    ("tsv", Format::Text(table::parse)),
    ("txt", Format::Text(table::parse)),
];

/// Reads a file of vectors, in the format that its suffix names.
pub fn read_rows(path: &Path, choice: &Choice) -> Result<Rows> {
    named(path, || {
        let suffixes: Vec<_> = FORMATS.iter().map(|(suffix, _)| format!(".{suffix}")).collect();
        let unknown = || format!("a file of vectors must end in one of {}", suffixes.join(", "));
        let format = format_of(path).with_context(unknown)?;
        let file = open(path)?;
        let rows = match format {
            Format::Single(read) => {
                ensure!(!choice.names_any(), "it is one unnamed array: leave out --column and --id-column");
                Rows { matrix: read(file)?, ids: None, notes: Vec::new() }
            }
            Format::Named(read) => read(file, choice)?,
            Format::Text(parse) => with_text(path, |text| parse(text, choice))?,
            Format::Hdf5 => hdf5::read(path, choice)?,
        };
        rows.matrix.vectors()?;
        rows.notes.iter().for_each(|note| output::note(format_args!("note: {}: {note}", path.display())));
        Ok(rows)
    })
}

/// Whether `path` has the suffix of a file of vectors.
pub fn names_vectors(path: &Path) -> bool {
    format_of(path).is_some()
}

/// Whether `path` has the suffix of an ann-benchmarks file.
pub fn names_hdf5(path: &Path) -> bool {
    matches!(format_of(path), Some(Format::Hdf5))
}

/// Reads a set of ids, which may repeat.
pub fn read_ids(path: &Path) -> Result<Vec<u64>> {
    named(path, || {
        if has_suffix(path, "npy") {
            return npy::open(Source::File(open(path)?))?.id_list();
        }
        Ok(with_text(path, ids::parse_lines)?.into_iter().map(|(_, id)| id).collect())
    })
}

/// Reads one id for each of `rows` rows.
pub fn read_row_ids(path: &Path, rows: usize) -> Result<Vec<u64>> {
    let ids = match has_suffix(path, "npy") {
        true => read_ids(path)?,
        false => named(path, || with_text(path, ids::parse_distinct))?,
    };
    ensure!(ids.len() == rows, "cannot use {}: it has {} ids for {rows} rows", path.display(), ids.len());
    Ok(ids)
}

/// Reads each query's true neighbours from an `.ibin`, `.ivecs` or ann-benchmarks file.
pub fn read_truth(path: &Path) -> Result<Vec<Vec<u64>>> {
    named(path, || {
        let source = Source::File(open(path)?);
        let array = match () {
            () if names_hdf5(path) => hdf5::neighbors(path)?,
            () if has_suffix(path, "ivecs") => vecs::open(source, I32)?,
            () => bin::open_truth(source)?,
        };
        ensure!(array.dim > 0, "it has no neighbours for a query");
        Ok(array.ids()?.chunks(array.dim).map(<[u64]>::to_vec).collect())
    })
}

/// The metric that a file states, as those of ann-benchmarks do.
pub fn read_metric(path: &Path) -> Result<Option<Metric>> {
    if names_hdf5(path) { named(path, || hdf5::metric(path)) } else { Ok(None) }
}

/// Whether `path` ends in `.suffix`, in any letter case.
pub fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(suffix))
}

fn format_of(path: &Path) -> Option<Format> {
    FORMATS.iter().find(|(suffix, _)| has_suffix(path, suffix)).map(|&(_, format)| format)
}

fn open(path: &Path) -> Result<File> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() > 0, "it is empty");
    Ok(File::open(path)?)
}

fn with_text<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    parse(&encoding_rs::UTF_8.decode(&fs::read(path)?).0)
}

fn named<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    read().with_context(|| format!("cannot read {}", path.display()))
}
