//! The index file: which sections it has, and what they hold. `docs/format.md` gives the layout.

mod atomic;
mod container;
mod head;
mod validate;

use std::path::Path;

use bytemuck::{Pod, cast_slice};

use self::container::{Reader, Tag};
use self::head::Head;
use crate::contents::{Contents, Edits, Settings};
use crate::error::{Error, Result};
use crate::graph::{DEGREE, Graph};
use crate::vectors::Rows;

#[cfg(target_endian = "big")]
compile_error!("index files are little-endian, and are read straight into memory");

const HEAD: Tag = *b"HEAD";
const ROWS: Tag = *b"ROWS";
const IDS: Tag = *b"IDS ";
const EDGES: Tag = *b"EDGE";
const ENTRIES: Tag = *b"ENTR";

/// Reads a whole index. Nothing in what it returns can lead a search out of bounds.
pub(crate) fn read(path: &Path) -> Result<(Settings, Contents, Edits)> {
    let file = Reader::open(path, &[HEAD, ROWS, IDS, EDGES, ENTRIES])?;
    let head: Head = read_values(&file, HEAD, 1)?[0];
    let (settings, shape) = head.decode().map_err(|fault| file.damaged(fault))?;

    let section = file.section(ROWS, shape.len * shape.dim * shape.element.bytes())?;
    let mut rows = Rows::zeroed(shape.len, shape.dim, shape.element);
    section.read_into(rows.bytes_mut())?;
    let ids = read_values(&file, IDS, shape.len)?;
    let edges = read_values(&file, EDGES, shape.len * DEGREE)?;
    let entries = read_values(&file, ENTRIES, shape.entries)?;

    let contents = Contents { rows, ids, graph: Graph { edges, entries } };
    validate::contents(&contents).map_err(|fault| file.damaged(fault))?;
    Ok((settings, contents, Edits::default()))
}

/// Replaces the file at `path` in one step, or leaves it as it was.
pub(crate) fn write(path: &Path, settings: &Settings, contents: &Contents, edits: &Edits) -> Result<()> {
    if !edits.removed.is_empty() {
        return Err(Error::invalid("compact the index before saving it"));
    }
    // A good file must never give way to one that `read` would refuse.
    validate::contents(contents).map_err(|fault| {
        Error::corrupt(format!("cannot write {}: the index in memory is damaged: {fault}", path.display()))
    })?;
    let head = Head::encode(settings, contents);
    let sections = [
        (HEAD, bytemuck::bytes_of(&head)),
        (ROWS, contents.rows.view().bytes()),
        (IDS, cast_slice(&contents.ids)),
        (EDGES, cast_slice(&contents.graph.edges)),
        (ENTRIES, cast_slice(&contents.graph.entries)),
    ];
    atomic::replace(path, |file| container::write(file, &sections))
        .map_err(|cause| Error::io(format_args!("write {}", path.display()), cause))
}

fn read_values<T: Pod>(file: &Reader<'_>, tag: Tag, count: usize) -> Result<Vec<T>> {
    let section = file.section(tag, count * size_of::<T>())?;
    let mut values = bytemuck::zeroed_vec(count);
    section.read_into(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}
