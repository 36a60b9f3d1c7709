//! Reads an index file, a chunk at a time. Nothing that it gives can lead a search out of bounds.

use std::cell::RefCell;
use std::path::Path;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::columns;
use super::commit::Fingerprint;
use super::container::{Reader, Section, Tag};
use super::fields::Fields;
use super::head::{Head, Shape};
use super::log::Log;
use super::sections::{
    ATTRIBUTES, EDGES, ENTRIES, GROWN, HEAD, IDS, KNOWN, REMOVED, ROWS, SCHEMA, SUMS, TUNED, VACANT,
};
use super::source::Source;
use super::validate;
use crate::graph::{Catalog, DEGREE, List, NO_EDGE, Settings, Slots, distinct, filled, padded};
use crate::rows::{Columns, DiskRows, Table, row_sum};
use crate::types::room::{BOOKKEEPING, check_room, reserve, zeros};
use crate::types::{Result, RowType, Rows, check_len};
use crate::util::SlotSet;

const CHUNK_BYTES: usize = 32 << 20;

/// What the front of a file says.
pub(crate) struct Summary {
    pub settings: Settings,
    /// Of the sections.
    pub shape: Shape,
    /// With no slots.
    pub columns: Columns,
    /// These two count the changes too.
    pub slots: usize,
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
        let columns = with_fields(file, SCHEMA, columns::decode_schema)?;
        let in_sections = [shape.len, count_of_slots(file, REMOVED, shape.len)?].map(|count| count as u64);
        let [slots, removed] = file.commit.map_or(in_sections, |commit| [commit.slots, commit.removed]);
        let is_sound = match file.commit.is_some_and(|commit| commit.changes > 0) {
            true => removed <= slots && check_len(slots as usize).is_ok(),
            false => [slots, removed] == in_sections,
        };
        match is_sound {
            true => Ok(Self { settings, shape, columns, slots: slots as usize, removed: removed as usize }),
            false => Err(file.damaged(MISCOUNTED)),
        }
    }
}

const MISCOUNTED: &str = "its commit record and its sections count different rows";

/// All but the rows and the edges is read and checked already.
pub(crate) struct IndexFile<'a> {
    pub settings: Settings,
    file: Reader<'a>,
    shape: Shape,
    catalog: Catalog,
    entries: Vec<u32>,
    sums: Option<Vec<u32>>,
    rows: RefCell<Section>,
    edges: RefCell<Section>,
    log: Log,
}

impl<'a> IndexFile<'a> {
    pub fn open(source: Source<'a>) -> Result<Self> {
        let file = Reader::open(source, &KNOWN)?;
        file.check_the_rest(&KNOWN)?;
        let Summary { settings, shape, columns, slots, removed } = Summary::of(&file)?;
        let rows = file.section(ROWS, shape.len * shape.row_type.bytes())?.into();
        let mut catalog = read_catalog(&file, columns, shape.len)?;
        let edges = file.section(EDGES, shape.len * size_of::<List>())?.into();
        let mut entries = read_values(&file, ENTRIES, shape.entries)?;
        let has_sums = file.commit.is_some() || file.length_of(SUMS).is_some();
        let sums = has_sums.then(|| read_values(&file, SUMS, shape.len)).transpose()?;

        let log = Log::replay(&file, shape.row_type, &mut catalog, &mut entries)?;
        if [catalog.len(), catalog.removed.len()] != [slots, removed] {
            return Err(file.damaged(MISCOUNTED));
        }
        check_room(&[slots * BOOKKEEPING], "the index")?;
        validate::slots(&catalog, &entries).map_err(|fault| file.damaged(fault))?;
        catalog.vacate(&Vec::from_iter(catalog.vacant.iter()))?;
        Ok(Self { settings, file, shape, catalog, entries, sums, rows, edges, log })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.file.fingerprint()
    }

    /// How many of the `count` slots from `first` on are in the sections.
    fn in_sections(&self, first: usize, count: usize) -> usize {
        self.shape.len.saturating_sub(first).min(count)
    }

    /// For a file that has none.
    fn work_out_sums(&self) -> Result<Vec<u32>> {
        let Shape { len, row_type, .. } = self.shape;
        let mut chunk = Rows::zeroed(row_type.rows_in(CHUNK_BYTES).min(len), row_type)?;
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
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn row_type(&self) -> RowType {
        self.shape.row_type
    }

    fn entries(&self) -> Vec<u32> {
        self.entries.clone()
    }

    fn read_rows(&self, first: usize, to: &mut [u8]) -> Result<()> {
        let row_type = self.shape.row_type;
        let (stored, added) =
            to.split_at_mut(self.in_sections(first, to.len() / row_type.bytes()) * row_type.bytes());
        added.fill(0);
        let sums = self.sums.as_deref();
        self.file.read_next(&mut self.rows.borrow_mut(), stored, row_type.bytes(), |first, rows| {
            row_type.view(rows).check_values_from("slot", first).map_err(|error| error.to_string())?;
            let mut rows = (first..).zip(rows.chunks_exact(row_type.bytes()));
            match sums.and_then(|sums| rows.find(|&(slot, row)| row_sum(row) != sums[slot])) {
                Some((slot, _)) => Err(format!("the row in slot {slot} fails its checksum")),
                None => Ok(()),
            }
        })?;
        self.log.read_rows(&self.file, row_type, first, to)
    }

    fn read_edges(&self, first: usize, to: &mut [u32]) -> Result<()> {
        let len = self.shape.len;
        let lists: &mut [List] = to.as_chunks_mut().0;
        let stored = self.in_sections(first, lists.len());
        let check = |first, lists: &[u8]| validate::lists(first, cast_slice(lists), len);
        self.file.read_next(
            &mut self.edges.borrow_mut(),
            cast_slice_mut(&mut lists[..stored]),
            size_of::<List>(),
            check,
        )?;
        for (&slot, list) in self.log.lists.range(first as u32..(first + lists.len()) as u32) {
            lists[slot as usize - first] = *list;
        }
        // No walk may come to a vacant slot, whoever wrote the file.
        let vacant = &self.catalog.vacant;
        if !vacant.is_empty() {
            lists.par_iter_mut().enumerate().with_min_len(1024).for_each(|(at, list)| {
                *list = match vacant.has((first + at) as u32) {
                    true => [NO_EDGE; DEGREE],
                    false => padded(filled(list).iter().copied().filter(|&to| !vacant.has(to))),
                };
            });
        }
        Ok(())
    }

    fn rows_on_disk(&self, temp_dir: Option<&Path>) -> Result<Option<DiskRows>> {
        let Some(file) = self.file.source.file()? else { return Ok(None) };
        let Shape { len, row_type, .. } = self.shape;
        let sums = self.sums.clone().map_or_else(|| self.work_out_sums(), Ok)?;
        let offset = self.rows.borrow().offset;
        let mut rows = DiskRows::new(file, self.file.source.to_string(), offset, row_type, sums, temp_dir);
        let changed = distinct(self.log.written().chain(len as u32..self.catalog.len() as u32).collect());
        for slots in changed.chunks(row_type.rows_in(CHUNK_BYTES)) {
            rows.write(slots, self.log.gather(&self.file, row_type, slots)?.view())?;
        }
        Ok(Some(rows))
    }
}

/// As the sections have it. Vacant slots have attributes too, for now.
fn read_catalog(file: &Reader<'_>, columns: Columns, len: usize) -> Result<Catalog> {
    let mut section = file.section(IDS, len * size_of::<u64>())?;
    let mut ids = Table::zeroed(len, 1)?;
    file.read_next(&mut section, cast_slice_mut(ids.unshared()), 1, |_, _| Ok(()))?;
    let attributes = with_fields(file, ATTRIBUTES, |fields| columns::decode(fields, &columns, len))?;
    // SAFETY: they have no slots, and are dropped here.
    let mut catalog = Catalog::new(ids, unsafe { columns.extended(0, len, &attributes) }?);
    catalog.removed = read_slots(file, REMOVED, "removed slot", len)?;
    catalog.vacant = read_slots(file, VACANT, "vacant slot", len)?;
    let grown = file.length_of(GROWN).map(|_| read_values::<u32>(file, GROWN, 1)).transpose()?;
    catalog.added = grown.map_or(0, |grown| grown[0] as usize);
    match catalog.added {
        added if added > len => {
            Err(file.damaged(format_args!("it claims that {added} of its {len} slots were added")))
        }
        _ => Ok(catalog),
    }
}

/// Those in a section that lists some of `len` slots, and may be left out.
fn count_of_slots(file: &Reader<'_>, tag: Tag, len: usize) -> Result<usize> {
    let count = len.min(file.length_of(tag).unwrap_or(0) / size_of::<u32>());
    file.length_of(tag).map(|_| file.section(tag, count * size_of::<u32>())).transpose().map(|_| count)
}

fn read_slots(file: &Reader<'_>, tag: Tag, noun: &str, len: usize) -> Result<SlotSet> {
    let slots = match count_of_slots(file, tag, len)? {
        0 => Vec::new(),
        count => read_values(file, tag, count)?,
    };
    validate::rising(noun, &slots, len).map_err(|fault| file.damaged(fault))?;
    Ok(slots.into_iter().collect())
}

/// A section that is left out has no bytes.
fn with_fields<T>(file: &Reader<'_>, tag: Tag, decode: impl FnOnce(Fields<'_>) -> Result<T>) -> Result<T> {
    let bytes = file.length_of(tag).map(|length| read_values(file, tag, length)).transpose()?;
    let damaged = |fault: &str| file.damaged(format_args!("in its attributes, {fault}"));
    decode(Fields { bytes: &bytes.unwrap_or_default(), damaged: &damaged })
}

fn read_values<T: Pod>(file: &Reader<'_>, tag: Tag, count: usize) -> Result<Vec<T>> {
    let mut section = file.section(tag, count * size_of::<T>())?;
    let mut values = zeros(count, "the index")?;
    file.read_next(&mut section, cast_slice_mut(&mut values), 1, |_, _| Ok(()))?;
    Ok(values)
}
