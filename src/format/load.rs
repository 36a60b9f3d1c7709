//! Reads an index file, a chunk at a time. Nothing that it gives can lead a search out of bounds.

use std::cell::RefCell;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::container::{Reader, Section, Tag};
use super::head::{Head, Shape};
use super::sections::{APPENDED, EDGES, ENTRIES, HEAD, IDS, KNOWN, REMOVED, ROWS, SUMS, TUNED};
use super::source::Source;
use super::validate;
use crate::graph::{Edits, List, Settings, Slots};
use crate::rows::{DiskRows, row_sum};
use crate::types::room::{BOOKKEEPING, check_room, reserve, zeros};
use crate::types::{Result, RowType, Rows};

/// What the front of a file says.
pub(crate) struct Summary {
    pub settings: Settings,
    pub shape: Shape,
    pub removed: usize,
}

impl Summary {
    pub fn read(source: Source<'_>) -> Result<Self> {
        Self::of(&Reader::open(source, &KNOWN)?)
    }

    fn of(file: &Reader<'_>) -> Result<Self> {
        let head: Head = read_values(file, HEAD, 1)?[0];
        let tuned = file.length_of(TUNED).map(|_| file.section(TUNED, 0)).transpose()?.is_some();
        let (settings, shape) = head.decode(tuned).map_err(|fault| file.damaged(fault))?;
        file.section(ROWS, shape.len * shape.row_type.bytes())?;
        let removed = shape.len.min(file.length_of(REMOVED).unwrap_or(0) / size_of::<u32>());
        file.length_of(REMOVED).map(|_| file.section(REMOVED, removed * size_of::<u32>())).transpose()?;
        match file.commit {
            Some(commit) if [commit.slots, commit.removed] != [shape.len as u64, removed as u64] => {
                Err(file.damaged("its commit record and its sections count different rows"))
            }
            _ => Ok(Self { settings, shape, removed }),
        }
    }
}

/// All but the rows and the edges is read and checked already.
pub(crate) struct IndexFile<'a> {
    pub settings: Settings,
    pub edits: Edits,
    file: Reader<'a>,
    shape: Shape,
    ids: Vec<u64>,
    entries: Vec<u32>,
    sums: Option<Vec<u32>>,
    rows: RefCell<Section>,
    edges: RefCell<Section>,
}

impl<'a> IndexFile<'a> {
    pub fn open(source: Source<'a>) -> Result<Self> {
        let file = Reader::open(source, &KNOWN)?;
        file.check_the_rest(&KNOWN)?;
        let Summary { settings, shape, removed } = Summary::of(&file)?;
        let rows = file.section(ROWS, shape.len * shape.row_type.bytes())?.into();
        let ids = read_values(&file, IDS, shape.len)?;
        let edges = file.section(EDGES, shape.len * size_of::<List>())?.into();
        let entries = read_values(&file, ENTRIES, shape.entries)?;
        let has_sums = file.commit.is_some() || file.length_of(SUMS).is_some();
        let sums = has_sums.then(|| read_values(&file, SUMS, shape.len)).transpose()?;
        let mut edits = Edits::default();
        if removed > 0 {
            edits.removed = read_values(&file, REMOVED, removed)?;
        }
        if file.length_of(APPENDED).is_some() {
            edits.appended = read_values::<u32>(&file, APPENDED, 1)?[0] as usize;
        }
        check_room(&[shape.len * BOOKKEEPING], "the index")?;
        validate::slots(&ids, &entries, &edits).map_err(|fault| file.damaged(fault))?;
        Ok(Self { settings, edits, file, shape, ids, entries, sums, rows, edges })
    }

    /// For a file that has none.
    fn work_out_sums(&self) -> Result<Vec<u32>> {
        let Shape { len, row_type, .. } = self.shape;
        let mut chunk = Rows::zeroed(row_type.rows_in(32 << 20).min(len), row_type)?;
        let mut sums = Vec::new();
        reserve(&mut sums, len, "the rows' checksums")?;
        while sums.len() < len {
            chunk.truncate(len - sums.len());
            self.read_rows(sums.len(), chunk.bytes_mut())?;
            sums.par_extend(chunk.view().bytes().par_chunks_exact(row_type.bytes()).map(row_sum));
        }
        Ok(sums)
    }
}

impl Slots for IndexFile<'_> {
    fn len(&self) -> usize {
        self.shape.len
    }

    fn row_type(&self) -> RowType {
        self.shape.row_type
    }

    fn ids(&self) -> Result<Vec<u64>> {
        Ok(self.ids.clone())
    }

    fn entries(&self) -> Vec<u32> {
        self.entries.clone()
    }

    fn read_rows(&self, _: usize, to: &mut [u8]) -> Result<()> {
        let row_type = self.shape.row_type;
        let sums = self.sums.as_deref();
        self.file.read_next(&mut self.rows.borrow_mut(), to, row_type.bytes(), |first, rows| {
            row_type.view(rows).check_values_from("slot", first).map_err(|error| error.to_string())?;
            let mut rows = (first..).zip(rows.chunks_exact(row_type.bytes()));
            match sums.and_then(|sums| rows.find(|&(slot, row)| row_sum(row) != sums[slot])) {
                Some((slot, _)) => Err(format!("the row in slot {slot} fails its checksum")),
                None => Ok(()),
            }
        })
    }

    fn read_edges(&self, _: usize, to: &mut [u32]) -> Result<()> {
        let len = self.shape.len;
        let check = |first, lists: &[u8]| validate::lists(first, cast_slice(lists), len);
        self.file.read_next(&mut self.edges.borrow_mut(), cast_slice_mut(to), size_of::<List>(), check)
    }

    fn rows_on_disk(&self) -> Result<Option<DiskRows>> {
        let Some(file) = self.file.source.file()? else { return Ok(None) };
        let sums = self.sums.clone().map_or_else(|| self.work_out_sums(), Ok)?;
        let offset = self.rows.borrow().offset;
        DiskRows::new(file, self.file.source.to_string(), offset, self.shape.row_type, sums).map(Some)
    }
}

fn read_values<T: Pod>(file: &Reader<'_>, tag: Tag, count: usize) -> Result<Vec<T>> {
    let mut section = file.section(tag, count * size_of::<T>())?;
    let mut values = zeros(count, "the index")?;
    file.read_next(&mut section, cast_slice_mut(&mut values), 1, |_, _| Ok(()))?;
    Ok(values)
}
