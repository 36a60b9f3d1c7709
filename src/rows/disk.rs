//! Rows that stay in a file, which others may cut or overwrite.
//!
//! So each row is checked, whenever it is read, against a checksum in memory. And the file is read, not mapped: a
//! mapped file that is cut kills the process, and a mapped row could change between its check and its use.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::types::room::reserve;
use crate::types::{Error, Result, RowType, Rows, Vectors};
use crate::util::{Paged, generation};

/// What one core reads and checks at a time.
const TASK_BYTES: usize = 1 << 20;

pub(crate) fn row_sum(row: &[u8]) -> u32 {
    crc32fast::hash(row)
}

#[derive(Clone)]
pub(crate) struct DiskRows {
    file: Arc<RowFile>,
    /// Of the rows in that file.
    sums: Arc<Vec<u32>>,
    /// Where temporary files go.
    folder: PathBuf,
    written: Option<Written>,
    len: usize,
}

struct RowFile {
    file: File,
    name: String,
    offset: u64,
    row_type: RowType,
}

/// The rows of writes. Each goes to the end of a temporary file, so nothing that a snapshot reads ever changes.
#[derive(Clone)]
struct Written {
    file: Arc<RowFile>,
    /// The process that may write the file.
    generation: u64,
    rows: usize,
    /// For each slot: how many rows the file had once its own was there, or 0, and that row's checksum.
    ends: Paged<(u32, u32)>,
}

impl DiskRows {
    /// The rows at `offset` in `file`, one for each of `sums`.
    pub fn new(
        file: File,
        name: String,
        offset: u64,
        row_type: RowType,
        sums: Vec<u32>,
        folder: Option<&Path>,
    ) -> Self {
        let file = RowFile { file, name, offset, row_type }.into();
        let folder = folder.map_or_else(std::env::temp_dir, PathBuf::from);
        Self { file, len: sums.len(), sums: sums.into(), folder, written: None }
    }

    /// No rows yet, in a file that has no name and so ends with them.
    pub fn temporary(folder: Option<&Path>, row_type: RowType) -> Result<Self> {
        let folder = folder.map_or_else(std::env::temp_dir, PathBuf::from);
        let file = RowFile::temporary(&folder, row_type)?.into();
        Ok(Self { file, sums: Arc::default(), folder, written: None, len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn row_type(&self) -> RowType {
        self.file.row_type
    }

    /// Writes more rows to a temporary file that nothing shares yet.
    pub fn extend(&mut self, rows: Vectors<'_>) -> Result<()> {
        let sums = Arc::get_mut(&mut self.sums).expect("only a build changes the file");
        reserve(sums, rows.len(), "the rows' checksums")?;
        self.file.write(sums.len(), rows)?;
        sums.par_extend(rows.bytes().par_chunks_exact(rows.row_bytes()).with_min_len(1024).map(row_sum));
        self.len = sums.len();
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        Arc::get_mut(&mut self.sums).expect("only a build changes the file").truncate(len);
        self.len = self.sums.len();
    }

    /// Puts `rows` in `slots`. It overwrites what any clone has written since it was made, so only one may go on.
    pub fn write(&mut self, slots: &[u32], rows: Vectors<'_>) -> Result<()> {
        let is_spent = |written: &Written| written.generation != generation() || written.rows > 2 * self.len;
        if self.written.as_ref().is_none_or(is_spent) {
            self.detach()?;
        }
        self.written.as_mut().expect("it was just made").push(slots, rows)?;
        self.len = slots.iter().map(|&slot| slot as usize + 1).fold(self.len, usize::max);
        Ok(())
    }

    /// The same rows, for another index, which may be written too.
    pub fn copy(&self) -> Result<Self> {
        let mut copy = self.clone();
        if copy.written.is_some() { copy.detach().map(|()| copy) } else { Ok(copy) }
    }

    /// Moves the written rows that count to a file that no clone shares.
    fn detach(&mut self) -> Result<()> {
        let row_type = self.row_type();
        let file = RowFile::temporary(&self.folder, row_type)?.into();
        let mut own = Written { file, generation: generation(), rows: 0, ends: Paged::default() };
        let ends = self.written.iter().flat_map(|written| written.ends.iter_from(0));
        let slots = Vec::from_iter(ends.filter(|(_, end)| end.0 > 0).map(|(slot, _)| slot as u32));
        for slots in slots.chunks(row_type.rows_in(32 * TASK_BYTES)) {
            let mut rows = Rows::zeroed(slots.len(), row_type)?;
            let places = rows.bytes_mut().par_chunks_exact_mut(row_type.bytes()).zip(slots);
            places.try_for_each(|(to, &slot)| self.read(slot as usize, to))?;
            own.push(slots, rows.view())?;
        }
        self.written = Some(own);
        Ok(())
    }

    /// Fills `to`, which is aligned for them, with the rows from `first` on.
    pub fn read(&self, first: usize, to: &mut [u8]) -> Result<()> {
        let width = self.row_type().bytes();
        let step = self.row_type().rows_in(TASK_BYTES);
        if to.len() > step * width {
            let parts = to.par_chunks_mut(step * width).enumerate();
            return parts.try_for_each(|(at, part)| self.read(first + at * step, part));
        }
        let written = |slot: usize| {
            let written = self.written.as_ref()?;
            written
                .ends
                .at(slot)
                .filter(|end| end.0 > 0)
                .map(|&(end, sum)| (&written.file, end as usize - 1, sum))
        };
        let slots = first..first + to.len() / width;
        let in_file = slots.start.min(self.sums.len())..slots.end.min(self.sums.len());
        if slots.clone().any(|slot| written(slot).is_none()) {
            let (stored, rest) = to.split_at_mut(in_file.len() * width);
            self.file.read(in_file.start, first, stored, &self.sums[in_file])?;
            rest.fill(0);
        }
        slots.zip(to.chunks_exact_mut(width)).try_for_each(|(slot, to)| {
            written(slot).map_or(Ok(()), |(file, place, sum)| file.read(place, slot, to, &[sum]))
        })
    }

    /// Lets the disk work on several rows at once, before any of them is waited for.
    pub fn prefetch(&self, slot: usize) {
        let RowFile { file, offset, row_type, .. } = &*self.file;
        let bytes = row_type.bytes() as i64;
        #[cfg(target_os = "linux")]
        if slot < self.sums.len() {
            use std::os::fd::AsRawFd;
            let at = *offset as i64 + slot as i64 * bytes;
            // SAFETY: the file is open, and the advice changes no byte. A refusal is harmless.
            unsafe { libc::posix_fadvise(file.as_raw_fd(), at, bytes, libc::POSIX_FADV_WILLNEED) };
        }
    }
}

impl Written {
    fn push(&mut self, slots: &[u32], rows: Vectors<'_>) -> Result<()> {
        self.file.write(self.rows, rows)?;
        for (&slot, row) in slots.iter().zip(rows.bytes().chunks_exact(rows.row_bytes())) {
            self.rows += 1;
            *self.ends.at_mut(slot as usize) = (self.rows as u32, row_sum(row));
        }
        Ok(())
    }
}

impl RowFile {
    fn temporary(folder: &Path, row_type: RowType) -> Result<Self> {
        let name = format!("a temporary file in {}", folder.display());
        let file =
            tempfile::tempfile_in(folder).map_err(|cause| Error::io(format_args!("make {name}"), cause))?;
        Ok(Self { file, name, offset: 0, row_type })
    }

    fn write(&self, place: usize, rows: Vectors<'_>) -> Result<()> {
        (self.file.write_all_at(rows.bytes(), (place * rows.row_bytes()) as u64))
            .map_err(|cause| Error::io(format_args!("write {}", self.name), cause))
    }

    /// Reads the rows from `place` on, which have these `sums`. Errors number them from the slot `first`.
    fn read(&self, place: usize, first: usize, to: &mut [u8], sums: &[u32]) -> Result<()> {
        let Self { file, name, offset, row_type } = self;
        let damaged = |fault: &dyn std::fmt::Display| Error::corrupt(format!("{name} is damaged: {fault}"));
        file.read_exact_at(to, offset + (place * row_type.bytes()) as u64).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::UnexpectedEof => damaged(&"it was cut short while its rows were in use"),
                _ => Error::io(format_args!("read {name}"), cause),
            }
        })?;
        if let Some(at) =
            to.chunks_exact(row_type.bytes()).zip(sums).position(|(row, &sum)| row_sum(row) != sum)
        {
            return Err(damaged(&format_args!("the row in slot {} fails its checksum", first + at)));
        }
        row_type.view(to).check_values_from("slot", first).map_err(|error| damaged(&error))
    }
}
