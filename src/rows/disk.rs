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

use super::append_only::AppendOnly;
use crate::types::room::reserve;
use crate::types::{Error, Result, RowType, Vectors};

/// What one core reads and checks at a time.
const TASK_BYTES: usize = 1 << 20;

pub(crate) fn row_sum(row: &[u8]) -> u32 {
    crc32fast::hash(row)
}

#[derive(Clone)]
pub(crate) struct DiskRows {
    file: Arc<RowFile>,
    /// The rows that writes have added since, which stay in memory until the next rebuild.
    added: AppendOnly<u8>,
}

struct RowFile {
    file: File,
    name: String,
    offset: u64,
    row_type: RowType,
    sums: Vec<u32>,
}

impl DiskRows {
    /// The rows at `offset` in `file`, one for each of `sums`.
    pub fn new(file: File, name: String, offset: u64, row_type: RowType, sums: Vec<u32>) -> Result<Self> {
        Ok(Self {
            file: RowFile { file, name, offset, row_type, sums }.into(),
            added: AppendOnly::copy_of(&[])?,
        })
    }

    /// No rows yet, in a file that has no name and so ends with them.
    pub fn temporary(folder: Option<&Path>, row_type: RowType) -> Result<Self> {
        let folder = folder.map_or_else(std::env::temp_dir, PathBuf::from);
        let name = format!("a temporary file in {}", folder.display());
        let file =
            tempfile::tempfile_in(&folder).map_err(|cause| Error::io(format_args!("make {name}"), cause))?;
        Self::new(file, name, 0, row_type, Vec::new())
    }

    pub fn len(&self) -> usize {
        self.file.sums.len() + self.added.len() / self.file.row_type.bytes()
    }

    pub fn row_type(&self) -> RowType {
        self.file.row_type
    }

    /// Writes more rows to a temporary file that nothing shares yet.
    pub fn extend(&mut self, rows: Vectors<'_>) -> Result<()> {
        let RowFile { file, name, sums, .. } = self.unshared();
        reserve(sums, rows.len(), "the rows' checksums")?;
        file.write_all_at(rows.bytes(), (sums.len() * rows.row_bytes()) as u64)
            .map_err(|cause| Error::io(format_args!("write {name}"), cause))?;
        sums.par_extend(rows.bytes().par_chunks_exact(rows.row_bytes()).with_min_len(1024).map(row_sum));
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.unshared().sums.truncate(len);
    }

    fn unshared(&mut self) -> &mut RowFile {
        Arc::get_mut(&mut self.file).expect("only a build changes the file")
    }

    pub fn followed_by(&self, rows: Vectors<'_>) -> Result<Self> {
        Ok(Self { file: self.file.clone(), added: self.added.followed_by(rows.bytes())? })
    }

    /// Fills `to`, which is aligned for them, with the rows from `first` on.
    pub fn read(&self, first: usize, to: &mut [u8]) -> Result<()> {
        let row_type = self.row_type();
        let in_file = self.file.sums.len();
        let (stored, added) = to.split_at_mut(to.len().min(in_file.saturating_sub(first) * row_type.bytes()));
        added.copy_from_slice(&self.added[first.saturating_sub(in_file) * row_type.bytes()..][..added.len()]);
        let step = row_type.rows_in(TASK_BYTES);
        match stored.len() {
            0 => Ok(()),
            1..=TASK_BYTES => self.file.read(first, stored),
            _ => (stored.par_chunks_mut(step * row_type.bytes()).enumerate())
                .try_for_each(|(at, part)| self.file.read(first + at * step, part)),
        }
    }

    /// Lets the disk work on several rows at once, before any of them is waited for.
    pub fn prefetch(&self, slot: usize) {
        let RowFile { file, offset, row_type, sums, .. } = &*self.file;
        let bytes = row_type.bytes() as i64;
        #[cfg(target_os = "linux")]
        if slot < sums.len() {
            use std::os::fd::AsRawFd;
            let at = *offset as i64 + slot as i64 * bytes;
            // SAFETY: the file is open, and the advice changes no byte. A refusal is harmless.
            unsafe { libc::posix_fadvise(file.as_raw_fd(), at, bytes, libc::POSIX_FADV_WILLNEED) };
        }
    }
}

impl RowFile {
    fn read(&self, first: usize, to: &mut [u8]) -> Result<()> {
        let Self { file, name, offset, row_type, sums } = self;
        let damaged = |fault: &dyn std::fmt::Display| Error::corrupt(format!("{name} is damaged: {fault}"));
        file.read_exact_at(to, offset + (first * row_type.bytes()) as u64).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::UnexpectedEof => damaged(&"it was cut short while its rows were in use"),
                _ => Error::io(format_args!("read {name}"), cause),
            }
        })?;
        let mut rows = (first..).zip(to.chunks_exact(row_type.bytes()));
        if let Some((slot, _)) = rows.find(|&(slot, row)| row_sum(row) != sums[slot]) {
            return Err(damaged(&format_args!("the row in slot {slot} fails its checksum")));
        }
        row_type.view(to).check_values_from("slot", first).map_err(|error| damaged(&error))
    }
}
