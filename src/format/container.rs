//! A preamble, a table, then tagged sections, with every byte under a CRC-32.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use crc32fast::Hasher;
use rayon::prelude::*;

use super::source::Source;
use crate::types::room::reserve;
use crate::types::{Error, Result};

pub(crate) type Tag = [u8; 4];

const MAGIC: [u8; 8] = *b"WARPWALK";
const VERSION: u32 = 1;
const MAX_SECTIONS: u32 = 1024;

/// The flag of a section that a reader must understand. It may skip any other.
const REQUIRED: u32 = 1;

/// Bytes that one thread reads and sums at a time: few enough to be summed from its cache.
const CHUNK: usize = 1 << 20;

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

/// A whole file, ready to be written.
pub(crate) struct Image<'a> {
    parts: Vec<Cow<'a, [u8]>>,
}

impl<'a> Image<'a> {
    /// Marks each of `sections` as required.
    pub fn new(sections: Vec<(Tag, Cow<'a, [u8]>)>) -> Self {
        let describe = |(tag, bytes): &(Tag, Cow<'_, [u8]>)| {
            let crc = join(bytes.par_chunks(CHUNK).map(sum).collect());
            TableRow { tag: *tag, flags: REQUIRED, bytes: bytes.len() as u64, crc }
        };
        let table: Vec<TableRow> = sections.iter().map(describe).collect();
        let count = table.len() as u32;
        let table_crc = crc32fast::hash(cast_slice(&table));
        let mut preamble = Preamble { magic: MAGIC, version: VERSION, sections: count, table_crc, crc: 0 };
        preamble.crc = preamble.computed_crc();
        let front = [bytes_of(&preamble), cast_slice(&table)].concat();
        Self {
            parts: [front.into()].into_iter().chain(sections.into_iter().map(|(_, bytes)| bytes)).collect(),
        }
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.parts.iter().try_for_each(|part| out.write_all(part))
    }

    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        reserve(&mut bytes, self.parts.iter().map(|part| part.len()).sum(), "the file's bytes")?;
        self.parts.iter().for_each(|part| bytes.extend_from_slice(part));
        Ok(bytes)
    }
}

/// An open file whose sections fill it exactly.
pub(crate) struct Reader<'a> {
    source: Source<'a>,
    /// Each with its offset in the file.
    sections: Vec<(TableRow, u64)>,
}

/// A section that the file really holds, so memory may be allocated for it.
pub(crate) struct Section<'a> {
    reader: &'a Reader<'a>,
    row: TableRow,
    offset: u64,
}

impl<'a> Reader<'a> {
    /// Checks all but the sections in `known`, each of which the caller must read.
    pub fn open(source: Source<'a>, known: &[Tag]) -> Result<Self> {
        let length = source.length();
        let mut reader = Self { source, sections: Vec::new() };
        reader.read_table(&reader.read_preamble(length)?, length)?;

        for &(row, offset) in reader.sections.iter().filter(|(row, _)| !known.contains(&row.tag)) {
            Section { reader: &reader, row, offset }.verify()?;
            if row.flags & REQUIRED != 0 {
                return Err(reader.newer(format_args!("it needs section {}", row.tag.escape_ascii())));
            }
        }
        Ok(reader)
    }

    /// The bytes in the section `tag`, if there is one.
    pub fn length_of(&self, tag: Tag) -> Option<usize> {
        self.sections.iter().find(|(row, _)| row.tag == tag).map(|(row, _)| row.bytes as usize)
    }

    /// The section `tag`, which must hold exactly `bytes`.
    pub fn section(&self, tag: Tag, bytes: usize) -> Result<Section<'_>> {
        let name = tag.escape_ascii();
        let Some(&(row, offset)) = self.sections.iter().find(|(row, _)| row.tag == tag) else {
            return Err(self.damaged(format_args!("section {name} is missing")));
        };
        let has = row.bytes;
        if has != bytes as u64 {
            return Err(self.damaged(format_args!("section {name} has {has} bytes, but should have {bytes}")));
        }
        Ok(Section { reader: self, row, offset })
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
            VERSION => Ok(preamble),
            0 => Err(self.damaged("there is no format version 0")),
            later => Err(self.newer(format_args!("its format is version {later}, and ours is {VERSION}"))),
        }
    }

    fn read_table(&mut self, preamble: &Preamble, length: u64) -> Result<()> {
        let count = preamble.sections;
        if count > MAX_SECTIONS {
            return Err(self.damaged(format!("it claims {count} sections, past the limit of {MAX_SECTIONS}")));
        }
        let mut end = (size_of::<Preamble>() + count as usize * size_of::<TableRow>()) as u64;
        self.check_holds(end, length)?;
        let mut table = vec![TableRow::zeroed(); count as usize];
        self.source.read_at(cast_slice_mut(&mut table), size_of::<Preamble>() as u64)?;
        if crc32fast::hash(cast_slice(&table)) != preamble.table_crc {
            return Err(self.damaged("the table of sections fails its checksum"));
        }
        for row in table {
            if self.sections.iter().any(|(earlier, _)| earlier.tag == row.tag) {
                return Err(self.damaged(format_args!("section {} comes twice", row.tag.escape_ascii())));
            }
            self.sections.push((row, end));
            end = end.saturating_add(row.bytes);
        }
        if length > end {
            return Err(self.damaged(format_args!("it has {length} bytes, but should end after {end}")));
        }
        self.check_holds(end, length)
    }

    fn check_holds(&self, wanted: u64, length: u64) -> Result<()> {
        if length < wanted {
            return Err(self.damaged(format_args!("it is cut short, at {length} of {wanted} bytes")));
        }
        Ok(())
    }
}

impl Section<'_> {
    /// Fills `out`, which is as long as the section, on every core.
    pub fn read_into(&self, out: &mut [u8]) -> Result<()> {
        let chunks = out.par_chunks_mut(CHUNK).enumerate();
        self.check(chunks.map(|(i, chunk)| self.read_chunk(i * CHUNK, chunk)).collect::<Result<_>>()?)
    }

    /// Checks the section without keeping it.
    fn verify(&self) -> Result<()> {
        let bytes = self.row.bytes as usize;
        let read = |at: usize| self.read_chunk(at, &mut vec![0; CHUNK.min(bytes - at)]);
        self.check((0..bytes).step_by(CHUNK).map(read).collect::<Result<_>>()?)
    }

    fn read_chunk(&self, at: usize, chunk: &mut [u8]) -> Result<Hasher> {
        self.reader.source.read_at(chunk, self.offset + at as u64)?;
        Ok(sum(chunk))
    }

    fn check(&self, chunks: Vec<Hasher>) -> Result<()> {
        if join(chunks) != self.row.crc {
            let name = self.row.tag.escape_ascii();
            return Err(self.reader.damaged(format_args!("section {name} fails its checksum")));
        }
        Ok(())
    }
}

fn sum(chunk: &[u8]) -> Hasher {
    let mut hasher = Hasher::new();
    hasher.update(chunk);
    hasher
}

/// The CRC-32 of consecutive chunks, from each one's own.
fn join(chunks: Vec<Hasher>) -> u32 {
    let mut whole = Hasher::new();
    chunks.iter().for_each(|chunk| whole.combine(chunk));
    whole.finalize()
}
