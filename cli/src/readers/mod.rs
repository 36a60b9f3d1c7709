//! The files that people hold their vectors and ids in, one format to a module.

mod arrays;
mod attributes;
mod batches;
mod bin;
mod choice;
mod hdf5;
mod ids;
mod jsonl;
mod lines;
mod matrix;
mod npy;
mod npz;
mod packed;
mod parquet;
mod safetensors;
mod table;
mod thousands;
mod vecs;
mod wanted;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpwalk::Metric;

pub use self::attributes::Schema;
pub use self::batches::Batches;
pub use self::choice::{Choice, IdChoice, find, list};
pub use self::matrix::{Matrix, Rows};
use self::packed::Scalar::{F32, I8, I32, U8};
use self::packed::{Array, Source};
use self::table::IdList;
pub use self::wanted::Wanted;
use crate::{memory, output};

/// A text's header is sought in this many bytes.
const START_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
enum Format {
    /// One array, with no name.
    Single(fn(File) -> Result<Array>),
    /// Named arrays or columns.
    Named(fn(File, &Choice) -> Result<Rows<Batches>>),
    JsonLines,
    Table,
    Hdf5,
}

const FORMATS: &[(&str, Format)] = &[
    ("npy", Format::Single(|file| npy::open(Source::File(file)))),
    ("fbin", Format::Single(|file| bin::open(Source::File(file), F32))),
    ("u8bin", Format::Single(|file| bin::open(Source::File(file), U8))),
    ("i8bin", Format::Single(|file| bin::open(Source::File(file), I8))),
    ("fvecs", Format::Single(|file| vecs::open(Source::File(file), F32))),
    ("bvecs", Format::Single(|file| vecs::open(Source::File(file), U8))),
    ("ivecs", Format::Single(|file| vecs::open(Source::File(file), I32))),
    ("npz", Format::Named(npz::read)),
    ("safetensors", Format::Named(safetensors::read)),
    ("parquet", Format::Named(parquet::read)),
    ("pq", Format::Named(parquet::read)),
    ("hdf5", Format::Hdf5),
    ("h5", Format::Hdf5),
    ("jsonl", Format::JsonLines),
    ("ndjson", Format::JsonLines),
    ("csv", Format::Table),
    ("tsv", Format::Table),
    ("txt", Format::Table),
    ("vec", Format::Table),
];

/// Reads a file of vectors, in the format that its suffix names. The caller must [settle](Rows::settle) them.
pub fn read_rows(path: &Path, choice: &Choice) -> Result<Rows> {
    let Rows { mut matrix, ids, attributes, notes, doubt } = open_rows(path, choice)?;
    notes.iter().for_each(|note| tell(path, note));
    Ok(Rows { matrix: named(path, || matrix.next(usize::MAX, None))?, ids, attributes, notes, doubt })
}

/// The same, but leaves the rows unread where the format allows that.
pub fn open_rows(path: &Path, choice: &Choice) -> Result<Rows<Batches>> {
    let whole = |Rows { matrix, ids, attributes, notes, doubt }| Rows {
        matrix: Batches::of(matrix),
        ids,
        attributes,
        notes,
        doubt,
    };
    named(path, || {
        let format =
            format_of(path).with_context(|| format!("a file of vectors must end in {}", suffixes()))?;
        let file = open(path)?;
        let mut rows = match format {
            Format::Single(read) => {
                ensure!(!choice.names_any(), "it is one unnamed array: leave out --column and --id-column");
                Rows {
                    matrix: read(file)?.batches()?,
                    ids: None,
                    attributes: Vec::new(),
                    notes: Vec::new(),
                    doubt: None,
                }
            }
            Format::Named(read) => read(file, choice)?,
            Format::JsonLines => whole(with_text(path, |text| jsonl::parse(text, choice))?),
            Format::Table => {
                let mut start = Vec::new();
                file.take(START_BYTES).read_to_end(&mut start)?;
                table::check_header(&decode(&start), choice)?;
                whole(with_text(path, |text| table::parse(text, choice))?)
            }
            Format::Hdf5 => hdf5::read(path, choice)?,
        };
        ensure!(
            rows.attributes.len() == choice.attributes.len(),
            "it has no named columns to take --attributes from"
        );
        rows.doubt = rows.doubt.map(|doubt| doubt.context(failure(path)));
        Ok(rows)
    })
}

pub fn tell(path: &Path, note: &str) {
    output::note(format_args!("note: {}: {note}", path.display()));
}

pub fn suffixes() -> String {
    format!("one of {}", Vec::from_iter(FORMATS.iter().map(|(suffix, _)| format!(".{suffix}"))).join(", "))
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
        with_text(path, |text| IdList::new(text)?.all())
    })
}

/// Reads one id for each row.
pub fn read_row_ids(path: &Path) -> Result<Vec<u64>> {
    match has_suffix(path, "npy") {
        true => read_ids(path),
        false => named(path, || with_text(path, |text| IdList::new(text)?.distinct())),
    }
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
    parse(&decode(&fs::read(path)?))
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Names the file in any error of `read`, even a lack of memory, which ends the command on the spot.
pub fn named<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    memory::or_exit(&failure(path), read).with_context(|| failure(path))
}

pub fn failure(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
