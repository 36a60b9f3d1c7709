//! All of an index's rows, as the host keeps them.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::disk::DiskRows;
use super::permute::permute;
use super::row_set::RowSet;
use super::table::Table;
use crate::types::{ElementType, LoadOptions, Result, RowHome, RowType, Rows, Stage, Vectors, copy};

/// The most that is converted or moved between two reports.
const CHUNK_BYTES: usize = 64 << 20;

pub(crate) enum HostRows {
    /// While they are gathered.
    Whole(Rows),
    /// In memory that snapshots share.
    Shared(RowType, Table<u8>),
    Disk(DiskRows),
}

impl HostRows {
    /// No rows yet. Until they are shared they can be [extended](Self::extend) and [reordered](Self::reorder).
    pub fn new(row_type: RowType, placement: &LoadOptions) -> Result<Self> {
        match placement.row_home()? {
            RowHome::Disk => DiskRows::temporary(placement.temp_dir.as_deref(), row_type).map(Self::Disk),
            _ => Ok(Self::Whole(Rows::none(row_type))),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Whole(rows) => rows.view().len(),
            Self::Shared(_, table) => table.len(),
            Self::Disk(rows) => rows.len(),
        }
    }

    pub fn row_type(&self) -> RowType {
        self.in_memory(0..0).map_or_else(DiskRows::row_type, |rows| rows.row_type())
    }

    pub fn in_memory(&self, slots: Range<usize>) -> Result<Vectors<'_>, &DiskRows> {
        match self {
            Self::Whole(rows) => Ok(rows.view().slice(slots)),
            Self::Shared(row_type, table) => Ok(row_type.view(table.span(slots))),
            Self::Disk(rows) => Err(rows),
        }
    }

    pub fn on_disk(&self) -> Option<&DiskRows> {
        self.in_memory(0..0).err()
    }

    /// Ends their gathering.
    pub fn into_shared(self) -> Self {
        match self {
            Self::Whole(rows) => Self::Shared(rows.view().row_type(), Table::of_rows(rows)),
            shared => shared,
        }
    }

    /// The same rows, for the next snapshot.
    pub fn share(&self) -> Self {
        match self {
            Self::Whole(_) => unreachable!("a snapshot's rows are shared"),
            Self::Shared(row_type, table) => Self::Shared(*row_type, table.clone()),
            Self::Disk(rows) => Self::Disk(rows.clone()),
        }
    }

    /// Makes room for `len` rows in all.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        match self {
            Self::Whole(rows) => rows.reserve(len).map_err(|error| error.noting(ON_DISK)),
            _ => Ok(()),
        }
    }

    /// `rows` are valid, and have the same type.
    pub fn extend(&mut self, rows: Vectors<'_>) -> Result<()> {
        match self {
            Self::Whole(whole) => whole.extend(rows).map_err(|error| error.noting(ON_DISK)),
            Self::Shared(..) => unreachable!("only a build extends rows"),
            Self::Disk(disk) => disk.extend(rows),
        }
    }

    pub fn truncate(&mut self, len: usize) {
        match self {
            Self::Whole(rows) => rows.truncate(len),
            Self::Shared(..) => unreachable!("only a build cuts rows off"),
            Self::Disk(rows) => rows.truncate(len),
        }
    }

    /// Extends them by `count` rows, a chunk at a time. `read` is given the number of a chunk's first row.
    pub fn extend_with(
        &mut self,
        count: usize,
        stage: Stage<'_>,
        mut read: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let row_type = self.row_type();
        let step = row_type.rows_in(CHUNK_BYTES);
        self.reserve(self.len() + count)?;
        let mut chunk = Rows::zeroed(step.min(count), row_type)?;
        for first in (0..count).step_by(step) {
            chunk.truncate(count - first);
            read(first, chunk.bytes_mut())?;
            self.extend(chunk.view())?;
            stage.report_count(first + step, count)?;
        }
        Ok(())
    }

    /// Row `order[slot]` moves to `slot`.
    pub fn reorder(&mut self, order: &[u32], placement: &LoadOptions, stage: Stage<'_>) -> Result<()> {
        if let Self::Whole(rows) = self {
            return permute(rows, order);
        }
        // Writing at random would be far slower than a second file.
        let width = self.row_type().bytes();
        let mut ordered = Self::new(self.row_type(), placement)?;
        ordered.extend_with(order.len(), stage, |first, to| {
            self.gather(&order[first..][..to.len() / width], to)
        })?;
        *self = ordered;
        Ok(())
    }

    /// # Safety
    /// As [`Table::write`].
    pub unsafe fn write(&mut self, slots: &[u32], rows: Vectors<'_>) -> Result<()> {
        match self {
            Self::Whole(_) => unreachable!("a snapshot's rows are shared"),
            // SAFETY: the caller's promise is the same.
            Self::Shared(_, table) => unsafe { table.write(slots, rows.bytes()) },
            Self::Disk(disk) => disk.write(slots, rows),
        }
    }

    /// As [`Table::detach`]. Writes change nothing on disk that a snapshot reads.
    pub fn detach(&mut self) -> Result<()> {
        if let Self::Shared(_, table) = self { table.detach() } else { Ok(()) }
    }

    /// Fills `to`, which is aligned for them, with the rows from `first` on.
    pub fn read(&self, first: usize, to: &mut [u8]) -> Result<()> {
        match self.in_memory(first..first + to.len() / self.row_type().bytes()) {
            Ok(rows) => copy(to, rows.bytes()),
            Err(disk) => disk.read(first, to)?,
        }
        Ok(())
    }

    /// The same, with the rows in `slots`.
    pub fn gather(&self, slots: &[u32], to: &mut [u8]) -> Result<()> {
        const TASK_ROWS: usize = 256;
        let width = self.row_type().bytes();
        let tasks = to.par_chunks_mut(TASK_ROWS * width).zip(slots.par_chunks(TASK_ROWS));
        tasks.try_for_each(|(to, slots)| {
            self.on_disk()
                .iter()
                .for_each(|disk| slots.iter().for_each(|&slot| disk.prefetch(slot as usize)));
            to.chunks_exact_mut(width).zip(slots).try_for_each(|(to, &slot)| self.read(slot as usize, to))
        })
    }

    /// Gives `each` the rows in order, a chunk at a time.
    pub fn in_chunks(&self, stage: Stage<'_>, mut each: impl FnMut(Vectors<'_>) -> Result<()>) -> Result<()> {
        let len = self.len();
        let step = self.row_type().rows_in(CHUNK_BYTES);
        let on_disk = if self.on_disk().is_some() { step.min(len) } else { 0 };
        let mut chunk = Rows::zeroed(on_disk, self.row_type())?;
        for first in (0..len).step_by(step) {
            chunk.truncate(len - first);
            match self.in_memory(first..len.min(first + step)) {
                Ok(rows) => each(rows)?,
                Err(disk) => disk.read(first, chunk.bytes_mut()).and_then(|()| each(chunk.view()))?,
            }
            stage.report_count(first + step, len)?;
        }
        Ok(())
    }

    /// Runs `work` on the rows, and fails if any that it read was damaged.
    pub fn with_set<T>(&self, work: impl FnOnce(RowSet<'_>) -> Result<T>) -> Result<T> {
        let fault = OnceLock::new();
        let outcome = work(match self {
            Self::Whole(rows) => RowSet::Memory(rows.view()),
            Self::Shared(row_type, table) => RowSet::Shared(*row_type, table),
            Self::Disk(rows) => RowSet::Disk(rows, &fault),
        });
        fault.into_inner().map_or(outcome, Err)
    }
}

const ON_DISK: &str = "rows_on_disk would keep them out of memory";

/// Checks a caller's `rows`, numbered from `first`, and gives them to `each` as `element`, a chunk at a time.
pub(crate) fn in_valid_chunks(
    rows: Vectors<'_>,
    first: usize,
    element: ElementType,
    stage: Stage<'_>,
    mut each: impl FnMut(Vectors<'_>) -> Result<()>,
) -> Result<()> {
    let step = rows.row_type().rows_in(CHUNK_BYTES);
    for done in (0..rows.len()).step_by(step) {
        let chunk = rows.slice(done..rows.len().min(done + step));
        chunk.check_values_from("row", first + done)?;
        match chunk.element() == element {
            true => each(chunk)?,
            false => each(Rows::converted(chunk, first + done, element)?.view())?,
        }
        stage.report_count(done + step, rows.len())?;
    }
    Ok(())
}
