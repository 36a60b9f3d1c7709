//! Which sections a file has, and what they hold.

use std::io::{self, Write};
use std::path::Path;

use bytemuck::{Pod, bytes_of, cast_slice};

use super::atomic::Draft;
use super::container::{Image, Reader, Tag};
use super::head::Head;
use super::source::Source;
use super::validate;
use crate::graph::{Contents, DEGREE, Edits, Graph, Settings};
use crate::types::room::{BOOKKEEPING, check_room, zeros};
use crate::types::{Error, Result, Rows};

#[cfg(target_endian = "big")]
compile_error!("index files are little-endian, and are read straight into memory");

const HEAD: Tag = *b"HEAD";
const ROWS: Tag = *b"ROWS";
const IDS: Tag = *b"IDS ";
const EDGES: Tag = *b"EDGE";
const ENTRIES: Tag = *b"ENTR";

/// Each of these is left out when it has nothing to say.
const REMOVED: Tag = *b"GONE";
const APPENDED: Tag = *b"GROW";
const TUNED: Tag = *b"TUNE";

/// Reads a whole index. Nothing in what it returns can lead a search out of bounds.
pub(crate) fn read(path: &Path) -> Result<(Settings, Contents, Edits)> {
    read_from(Source::open(path)?)
}

/// As [`read`], from the bytes of a file.
pub(crate) fn from_bytes(bytes: &[u8]) -> Result<(Settings, Contents, Edits)> {
    read_from(Source::Bytes(bytes))
}

fn read_from(source: Source<'_>) -> Result<(Settings, Contents, Edits)> {
    let file = Reader::open(source, &[HEAD, ROWS, IDS, EDGES, ENTRIES, REMOVED, APPENDED, TUNED])?;
    let head: Head = read_values(&file, HEAD, 1)?[0];
    let tuned = file.length_of(TUNED).map(|_| read_values::<u8>(&file, TUNED, 0)).transpose()?.is_some();
    let (settings, shape) = head.decode(tuned).map_err(|fault| file.damaged(fault))?;

    let section = file.section(ROWS, shape.len * shape.dim * shape.element.bytes())?;
    let mut rows = Rows::zeroed(shape.len, shape.dim, shape.element)?;
    section.read_into(rows.bytes_mut())?;
    let ids = read_values(&file, IDS, shape.len)?;
    let edges = read_values(&file, EDGES, shape.len * DEGREE)?;
    let entries = read_values(&file, ENTRIES, shape.entries)?;
    let contents = Contents { rows, ids, graph: Graph { edges, entries } };

    let mut edits = Edits::default();
    if let Some(bytes) = file.length_of(REMOVED) {
        edits.removed = read_values(&file, REMOVED, shape.len.min(bytes / size_of::<u32>()))?;
    }
    if file.length_of(APPENDED).is_some() {
        edits.appended = read_values::<u32>(&file, APPENDED, 1)?[0] as usize;
    }
    check_room(&[shape.len * BOOKKEEPING], "the index")?;
    validate::contents(&contents, &edits).map_err(|fault| file.damaged(fault))?;
    Ok((settings, contents, edits))
}

fn read_values<T: Pod>(file: &Reader<'_>, tag: Tag, count: usize) -> Result<Vec<T>> {
    let section = file.section(tag, count * size_of::<T>())?;
    let mut values = zeros(count, "the index")?;
    section.read_into(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

/// Replaces the file at `path` in one step, or leaves it as it was.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let replaced = Draft::begin(path).and_then(|draft| draft.finish(|file| fill(file)));
    replaced.map_err(|cause| unwritable(path, cause))
}

/// The file that holds this index.
pub(crate) fn encode<'a>(settings: &Settings, contents: &'a Contents, edits: &'a Edits) -> Result<Image<'a>> {
    // A good file must never give way to one that `read` would refuse.
    validate::contents(contents, edits)
        .map_err(|fault| Error::corrupt(format!("the index is not saved, as it is damaged: {fault}")))?;
    let always = [
        (HEAD, bytes_of(&Head::encode(settings, contents)).to_vec().into()),
        (ROWS, contents.rows.view().bytes().into()),
        (IDS, cast_slice(&contents.ids).into()),
        (EDGES, cast_slice(&contents.graph.edges).into()),
        (ENTRIES, cast_slice(&contents.graph.entries).into()),
    ];
    let sometimes = [
        (!edits.removed.is_empty()).then(|| (REMOVED, cast_slice(&edits.removed).into())),
        (edits.appended > 0).then(|| (APPENDED, bytes_of(&(edits.appended as u32)).to_vec().into())),
        settings.tuned.map(|_| (TUNED, Vec::new().into())),
    ];
    Ok(Image::new(always.into_iter().chain(sometimes.into_iter().flatten()).collect()))
}

#[track_caller]
pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("write {}", path.display()), cause)
}
