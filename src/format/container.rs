//! A preamble, a commit record, a table, then tagged sections, with every byte under a CRC-32.

use std::fmt::Display;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use crc32fast::Hasher;
use rayon::prelude::*;

use super::commit::{COMMIT_OFFSET, Commit, Fingerprint};
use super::source::Source;
use crate::types::{Error, Result};

pub(crate) type Tag = [u8; 4];

const MAGIC: [u8; 8] = *b"WARPWALK";
const VERSION: u32 = 2;
const MAX_SECTIONS: u32 = 1024;

/// The flag of a section that a reader must understand. It may skip any other.
const REQUIRED: u32 = 1;

/// Bytes that one thread reads or writes and sums at a time: few enough to be summed from its cache.
pub(crate) const TASK_BYTES: usize = 1 << 20;

/// From format 2 on, each section starts on a cache line.
const ALIGN: u64 = 64;

/// The same in every version, so that a newer file is told from a damaged one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Preamble {
    magic: [u8; 8],
    version: u32,
    sections: u32,
    table_crc: u32,
    crc: u32,
}

impl Preamble {
    fn computed_crc(&self) -> u32 {
        crc32fast::hash(&bytes_of(self)[..std::mem::offset_of!(Self, crc)])
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct TableRow {
    tag: Tag,
    flags: u32,
    bytes: u64,
    crc: u32,
}

/// Where the sections of a new file go. The gaps between them stay zero.
pub(crate) struct Layout {
    /// Each with its offset in the file.
    sections: Vec<(TableRow, u64)>,
    pub length: u64,
}

impl Layout {
    /// Takes each section's length, and marks each as required.
    pub fn new(sections: &[(Tag, usize)]) -> Self {
        let mut length =
            (size_of::<Preamble>() + size_of::<Commit>() + sections.len() * size_of::<TableRow>()) as u64;
        let place = |&(tag, bytes): &(Tag, usize)| {
            let offset = length.next_multiple_of(ALIGN);
            length = offset + bytes as u64;
            (TableRow { tag, flags: REQUIRED, bytes: bytes as u64, crc: 0 }, offset)
        };
        Self { sections: sections.iter().map(place).collect(), length }
    }

    /// `write` is given a section's offset, and sums what it writes there.
    pub fn fill(&mut self, tag: Tag, write: impl FnOnce(u64) -> Result<Hasher>) -> Result<()> {
        let (row, offset) =
            self.sections.iter_mut().find(|(row, _)| row.tag == tag).expect("it was laid out");
        row.crc = write(*offset)?.finalize();
        Ok(())
    }

    /// All that comes before the sections, once they are filled.
    pub fn front(&self, slots: usize, removed: usize) -> (Vec<u8>, Fingerprint) {
        let table: Vec<TableRow> = self.sections.iter().map(|&(row, _)| row).collect();
        let table_crc = crc32fast::hash(cast_slice(&table));
        let mut preamble =
            Preamble { magic: MAGIC, version: VERSION, sections: table.len() as u32, table_crc, crc: 0 };
        preamble.crc = preamble.computed_crc();
        let commit =
            Commit { length: self.length, slots: slots as u64, removed: removed as u64, ..Commit::zeroed() };
        let front = [bytes_of(&preamble), bytes_of(&commit.sealed()), cast_slice(&table)].concat();
        (front, Fingerprint::new(table_crc, Some(commit)))
    }
}

/// An open file whose sections, and the changes after them, fill it exactly.
pub(crate) struct Reader<'a> {
    pub source: Source<'a>,
    /// Format 1 has none.
    pub(super) commit: Option<Commit>,
    pub table_crc: u32,
    pub sections_end: u64,
    /// Each with its offset in the file.
    sections: Vec<(TableRow, u64)>,
    table_end: u64,
}

/// A section that the file really holds, so memory may be allocated for it. It is read in order.
pub(crate) struct Section {
    row: TableRow,
    pub offset: u64,
    done: u64,
    sum: Hasher,
    /// The first in what has been read. It waits for the checksum, which may explain it.
    fault: Option<String>,
}

impl<'a> Reader<'a> {
    /// Reads only the front of the file.
    pub fn open(source: Source<'a>, known: &[Tag]) -> Result<Self> {
        let mut length = source.length()?;
        let mut reader =
            Self { source, commit: None, table_crc: 0, sections_end: 0, sections: Vec::new(), table_end: 0 };
        let preamble = reader.read_preamble(length)?;
        reader.table_crc = preamble.table_crc;
        reader.commit = (preamble.version > 1).then(|| reader.read_commit(&mut length)).transpose()?;
        reader.read_table(&preamble, length)?;
        match reader.sections.iter().find(|(row, _)| row.flags & REQUIRED != 0 && !known.contains(&row.tag)) {
            Some((row, _)) => Err(reader.newer(format_args!("it needs section {}", row.tag.escape_ascii()))),
            None => Ok(reader),
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::new(self.table_crc, self.commit)
    }

    /// Checks the gaps, and all but the sections in `known`.
    pub fn check_the_rest(&self, known: &[Tag]) -> Result<()> {
        let mut end = self.table_end;
        for &(row, offset) in &self.sections {
            let mut gap = [0; ALIGN as usize];
            self.source.read_at(&mut gap[..(offset - end) as usize], end)?;
            if gap != [0; ALIGN as usize] {
                let name = row.tag.escape_ascii();
                return Err(
                    self.damaged(format_args!("the gap before section {name} fails its checksum of zeros"))
                );
            }
            end = offset + row.bytes;
            if !known.contains(&row.tag) {
                let mut section = self.section(row.tag, row.bytes as usize)?;
                let mut chunk = vec![0; TASK_BYTES.min(row.bytes as usize)];
                while section.done < row.bytes {
                    chunk.truncate((row.bytes - section.done) as usize);
                    self.read_next(&mut section, &mut chunk, 1, |_, _| Ok(()))?;
                }
            }
        }
        Ok(())
    }

    /// The bytes in the section `tag`, if there is one.
    pub fn length_of(&self, tag: Tag) -> Option<usize> {
        self.sections.iter().find(|(row, _)| row.tag == tag).map(|(row, _)| row.bytes as usize)
    }

    /// The section `tag`, which must hold exactly `bytes`.
    pub fn section(&self, tag: Tag, bytes: usize) -> Result<Section> {
        let name = tag.escape_ascii();
        let Some(&(row, offset)) = self.sections.iter().find(|(row, _)| row.tag == tag) else {
            return Err(self.damaged(format_args!("section {name} is missing")));
        };
        let has = row.bytes;
        if has != bytes as u64 {
            return Err(self.damaged(format_args!("section {name} has {has} bytes, but should have {bytes}")));
        }
        let mut section = Section { row, offset, done: 0, sum: Hasher::new(), fault: None };
        // An empty one is read already.
        self.read_next(&mut section, &mut [], 1, |_, _| Ok(()))?;
        Ok(section)
    }

    /// Fills `out` with what comes next in `section`, on every core. `check` is given whole items of `item_bytes`,
    /// after the number of the first. A fault or a wrong checksum fails the read that ends the section.
    pub fn read_next(
        &self,
        section: &mut Section,
        out: &mut [u8],
        item_bytes: usize,
        check: impl Fn(usize, &[u8]) -> Result<(), String> + Sync,
    ) -> Result<()> {
        let step = (TASK_BYTES / item_bytes).max(1) * item_bytes;
        let done = section.done as usize;
        let read = |(at, part): (usize, &mut [u8])| {
            self.source.read_at(part, section.offset + (done + at * step) as u64)?;
            Ok((sum(part), check((done + at * step) / item_bytes, part).err()))
        };
        for (sum, fault) in out.par_chunks_mut(step).enumerate().map(read).collect::<Result<Vec<_>>>()? {
            section.sum.combine(&sum);
            section.fault = section.fault.take().or(fault);
        }
        section.done += out.len() as u64;
        if section.done < section.row.bytes {
            return Ok(());
        }
        if section.sum.clone().finalize() != section.row.crc {
            return Err(
                self.damaged(format_args!("section {} fails its checksum", section.row.tag.escape_ascii()))
            );
        }
        section.fault.as_ref().map_or(Ok(()), |fault| Err(self.damaged(fault)))
    }

    #[track_caller]
    pub fn damaged(&self, fault: impl Display) -> Error {
        Error::corrupt(format!("{} is damaged: {fault}", self.source))
    }

    #[track_caller]
    fn newer(&self, sign: impl Display) -> Error {
        Error::invalid(format!("{} was written by a newer warpwalk ({sign}): upgrade", self.source))
    }

    fn read_preamble(&self, length: u64) -> Result<Preamble> {
        let mut preamble = Preamble::zeroed();
        let present = size_of::<Preamble>().min(length as usize);
        self.source.read_at(&mut bytes_of_mut(&mut preamble)[..present], 0)?;
        if preamble.magic != MAGIC {
            return Err(Error::corrupt(format!("{} is not a warpwalk index", self.source)));
        }
        self.check_holds(size_of::<Preamble>() as u64, length)?;
        if preamble.crc != preamble.computed_crc() {
            return Err(self.damaged("the preamble fails its checksum"));
        }
        match preamble.version {
            1..=VERSION => Ok(preamble),
            0 => Err(self.damaged("there is no format version 0")),
            later => Err(self.newer(format_args!("its format is version {later}, and ours is {VERSION}"))),
        }
    }

    /// Also gives the `length` that the file had under that record, since another process may be adding a change.
    fn read_commit(&self, length: &mut u64) -> Result<Commit> {
        self.check_holds(COMMIT_OFFSET + size_of::<Commit>() as u64, *length)?;
        let mut commit = Commit::zeroed();
        let mut earlier = None;
        while earlier != Some(commit) {
            earlier = Some(commit);
            *length = self.source.length()?;
            self.source.read_at(bytes_of_mut(&mut commit), COMMIT_OFFSET)?;
        }
        if commit != commit.sealed() {
            return Err(self.damaged("the commit record fails its checksum"));
        }
        self.check_holds(commit.length, *length).map(|()| commit)
    }

    fn read_table(&mut self, preamble: &Preamble, length: u64) -> Result<()> {
        let count = preamble.sections;
        if count > MAX_SECTIONS {
            return Err(self.damaged(format!("it claims {count} sections, past the limit of {MAX_SECTIONS}")));
        }
        let start = (size_of::<Preamble>() + self.commit.map_or(0, |commit| size_of_val(&commit))) as u64;
        let mut end = start + u64::from(count) * size_of::<TableRow>() as u64;
        self.table_end = end;
        self.check_holds(end, length)?;
        let mut table = vec![TableRow::zeroed(); count as usize];
        self.source.read_at(cast_slice_mut(&mut table), start)?;
        if crc32fast::hash(cast_slice(&table)) != preamble.table_crc {
            return Err(self.damaged("the table of sections fails its checksum"));
        }
        for row in table {
            if self.sections.iter().any(|(earlier, _)| earlier.tag == row.tag) {
                return Err(self.damaged(format_args!("section {} comes twice", row.tag.escape_ascii())));
            }
            let offset = if self.commit.is_some() { end.next_multiple_of(ALIGN) } else { end };
            self.sections.push((row, offset));
            end = offset.saturating_add(row.bytes).min(i64::MAX as u64);
        }
        self.check_holds(end, length)?;
        self.sections_end = end;
        let counted = self.commit.map_or(end, |commit| commit.length);
        let is_open = self.commit.is_some_and(|commit| commit.is_open != 0);
        let has_changes = self.commit.is_some_and(|commit| commit.changes != 0 || commit.changes_crc != 0);
        let (bytes, end) = match () {
            () if counted < end || (counted > end && !has_changes) => (counted, end),
            () if length > counted && !is_open => (length, counted),
            () => return Ok(()),
        };
        Err(self.damaged(format_args!("it has {bytes} bytes, but should end after {end}")))
    }

    fn check_holds(&self, wanted: u64, length: u64) -> Result<()> {
        if length < wanted {
            return Err(self.damaged(format_args!("it is cut short, at {length} of {wanted} bytes")));
        }
        Ok(())
    }
}

pub(crate) fn sum(bytes: &[u8]) -> Hasher {
    let mut hasher = Hasher::new();
    hasher.update(bytes);
    hasher
}
