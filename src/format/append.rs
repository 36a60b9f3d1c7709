//! Adds changes to the end of a file. Its commit record is opened, they are written, and the record is replaced, with a
//! sync after each. So at any moment the file holds the old index or the new one.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use bytemuck::bytes_of;
use crc32fast::Hasher;

use super::atomic::unwritable;
use super::columns::{self, put};
use super::commit::{COMMIT_OFFSET, Commit, Fingerprint};
use super::container::Reader;
use super::log::{REMOVED, RecordHead, VACANT, WRITTEN};
use super::save::NOT_SAVED;
use super::sections::KNOWN;
use super::source::Source;
use super::validate;
use crate::graph::{Catalog, DEGREE, List, NO_EDGE};
use crate::types::{Error, Result, RowType, Rows, Stage};

/// Changes may take up to this share of what the sections do, which bounds a load's extra work and the dead bytes,
const SECTIONS_A_LOG: u64 = 4;
/// or this many bytes in a small file.
const SMALL_LOG: u64 = 1 << 20;

/// A record is made, and read, whole in memory.
const RECORD_BYTES: usize = 16 << 20;

const SLOT_BYTES: usize = size_of::<u32>() + 1 + size_of::<List>();

/// What has changed in an index since a file was saved.
pub(crate) struct Delta<'a> {
    pub catalog: &'a Catalog,
    pub row_type: RowType,
    /// The slots that have changed in any way, and those of them that got a row. Both rise.
    pub touched: Vec<u32>,
    pub written: Vec<u32>,
    /// If they have changed.
    pub entries: Option<&'a [u32]>,
    pub fetch: &'a (dyn Fn(&[u32]) -> Result<Rows> + Sync),
    pub lists: &'a (dyn Fn(&[u32]) -> Result<Vec<List>> + Sync),
}

/// The front of a file whose writer has its turn.
pub(crate) struct Tail<'a> {
    path: &'a Path,
    front: Reader<'a>,
}

impl<'a> Tail<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        Ok(Self { path, front: Reader::open(Source::open(path)?, &KNOWN)? })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.front.fingerprint()
    }

    /// Makes `delta` durable, unless the file should be written anew instead. Errors call it `name`.
    pub fn append(&self, name: &Path, delta: &Delta<'_>, stage: Stage<'_>) -> Result<Option<Fingerprint>> {
        let Reader { commit: Some(old), table_crc, sections_end, .. } = self.front else { return Ok(None) };
        if delta.touched.is_empty() && delta.entries.is_none() {
            return stage.report(1.0).map(|()| Some(self.fingerprint()));
        }
        let row_bytes = delta.row_type.bytes() + size_of::<u64>() * (1 + delta.catalog.columns.list.len());
        let bytes = delta.touched.len() * SLOT_BYTES + delta.written.len() * row_bytes;
        if old.length - sections_end + bytes as u64 > SMALL_LOG.max(sections_end / SECTIONS_A_LOG) {
            return Ok(None);
        }
        let failed = |cause| unwritable(name, cause);
        let file = match OpenOptions::new().write(true).open(self.path) {
            // Its folder may still allow a new file to take its place.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            opened => opened.map_err(failed)?,
        };
        // Another name of the file, as in a backup, must keep what it has.
        if file.metadata().map_err(failed)?.nlink() > 1 {
            return Ok(None);
        }

        let opened = Commit { is_open: 1, ..old };
        commit(&file, opened).map_err(failed)?;
        let written = write_records(&file, name, old, delta, RECORD_BYTES / (SLOT_BYTES + row_bytes), stage);
        let committed = written.and_then(|new| commit(&file, new).map_err(failed).map(|()| new));
        let new = committed.inspect_err(|_| {
            // The file is whole either way. This only gives the space back, and takes back a commit that was not synced.
            drop(commit(&file, opened).and_then(|()| file.set_len(old.length)));
        })?;
        Ok(Some(Fingerprint::new(table_crc, Some(new))))
    }
}

fn commit(file: &File, commit: Commit) -> io::Result<()> {
    file.write_all_at(bytes_of(&commit.sealed()), COMMIT_OFFSET).and_then(|()| file.sync_data())
}

/// Gives the commit record that would make them count.
fn write_records(
    file: &File,
    name: &Path,
    old: Commit,
    delta: &Delta<'_>,
    step: usize,
    stage: Stage<'_>,
) -> Result<Commit> {
    let Delta { catalog, touched, .. } = delta;
    let mut new =
        Commit { slots: catalog.len() as u64, removed: catalog.removed.len() as u64, is_open: 0, ..old };
    let mut summed = Hasher::new_with_initial(old.changes_crc);
    let mut entries = delta.entries;
    for first in (0..touched.len().max(1)).step_by(step) {
        stage.report_count(first, touched.len().max(1))?;
        let record = record(
            delta,
            &touched[first..touched.len().min(first + step)],
            entries.take().unwrap_or_default(),
        )?;
        file.write_all_at(&record, new.length).map_err(|cause| unwritable(name, cause))?;
        summed.update(&record);
        new.length += record.len() as u64;
        new.changes += 1;
    }
    // An earlier writer that was killed may have left more.
    file.set_len(new.length).and_then(|()| file.sync_data()).map_err(|cause| unwritable(name, cause))?;
    stage.report(1.0).map(|()| Commit { changes_crc: summed.finalize(), ..new })
}

fn record(delta: &Delta<'_>, slots: &[u32], entries: &[u32]) -> Result<Vec<u8>> {
    let Delta { catalog, .. } = delta;
    let damaged = |fault: &dyn std::fmt::Display| Error::corrupt(format!("{NOT_SAVED}: {fault}"));
    let held = Vec::from_iter(slots.iter().copied().filter(|&slot| !catalog.vacant.has(slot)));
    let is_written = |slot: &u32| delta.written.binary_search(slot).is_ok();
    let flags = Vec::from_iter(slots.iter().map(|slot| match catalog.vacant.has(*slot) {
        true => VACANT,
        false => (u8::from(!catalog.is_live(*slot)) * REMOVED) | (u8::from(is_written(slot)) * WRITTEN),
    }));
    let mut held_lists = (delta.lists)(&held)?.into_iter();
    let list_of =
        |&flags: &u8| (flags != VACANT).then(|| held_lists.next()).flatten().unwrap_or([NO_EDGE; DEGREE]);
    let lists = Vec::from_iter(flags.iter().map(list_of));
    let check = |(&slot, list): (&u32, &List)| validate::lists(slot as usize, list, catalog.len());
    slots.iter().zip(&lists).try_for_each(check).map_err(|fault| damaged(&fault))?;
    let written = Vec::from_iter(held.into_iter().filter(is_written));
    let rows = (delta.fetch)(&written)?;
    rows.view().check_values("changed row").map_err(|fault| damaged(&fault))?;

    let mut out = vec![0; size_of::<RecordHead>()];
    put(&mut out, entries)?;
    put(&mut out, slots)?;
    put(&mut out, &flags)?;
    put(&mut out, &lists)?;
    put(&mut out, &Vec::from_iter(written.iter().map(|&slot| catalog.ids.get(slot))))?;
    put(&mut out, rows.view().bytes())?;
    columns::encode(&catalog.columns.read(written.iter().copied().map(Some))?, &mut out)?;
    let bytes = (out.len() - size_of::<RecordHead>()) as u64;
    let head = RecordHead { bytes, slots: slots.len() as u32, entries: entries.len() as u32 };
    out[..size_of_val(&head)].copy_from_slice(bytes_of(&head));
    Ok(out)
}
