//! Writes an index file, a chunk at a time and on every core. A good file must never give way to one that a load
//! would refuse, so all that a load checks is checked on the way.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};
use crc32fast::Hasher;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::atomic::unwritable;
use super::columns;
use super::commit::Fingerprint;
use super::container::{Layout, TASK_BYTES, Tag, sum};
use super::head::{Head, Shape};
use super::sections::{
    ATTRIBUTES, EDGES, ENTRIES, GROWN, HEAD, IDS, REMOVED, ROWS, SCHEMA, SUMS, TUNED, VACANT,
};
use super::validate;
use crate::graph::{DEGREE, List, NO_EDGE, Settings, Slots};
use crate::rows::row_sum;
use crate::types::room::{BOOKKEEPING, check_room, reserve, zeros};
use crate::types::{ElementType, Error, Result, RowType, Rows, Stage};
use crate::util::SlotSet;

/// A save holds two of these in host memory.
const CHUNK_BYTES: usize = 32 << 20;

pub(super) const NOT_SAVED: &str = "the index is not saved, as it is damaged";

/// Writes bytes at an offset, from any thread.
type Sink<'a> = &'a (dyn Fn(&[u8], u64) -> Result<()> + Sync);

/// Fills a new, empty `file`, which errors call `name`.
pub(crate) fn write(
    file: &File,
    name: &Path,
    settings: &Settings,
    slots: &dyn Slots,
    stage: Stage<'_>,
) -> Result<Fingerprint> {
    let save = Save::new(settings, slots, NOT_SAVED)?;
    // A file of no rows ends in a gap, which nothing writes.
    file.set_len(save.layout.length).map_err(|cause| unwritable(name, cause))?;
    save.write_to(
        &|bytes, offset| write_behind(file, bytes, offset).map_err(|cause| unwritable(name, cause)),
        stage,
    )
}

/// What [`write`] would.
pub(crate) fn to_bytes(settings: &Settings, slots: &dyn Slots) -> Result<Vec<u8>> {
    let save = Save::new(settings, slots, NOT_SAVED)?;
    let file = Mutex::new(zeros::<u8>(save.layout.length as usize, "the file's bytes")?);
    let sink = |bytes: &[u8], offset: u64| {
        file.lock()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    };
    save.write_to(&sink, Stage::unwatched())?;
    Ok(file.into_inner())
}

/// Fails if [`write`] would for a fault of the index.
pub(crate) fn check(settings: &Settings, slots: &dyn Slots) -> Result<()> {
    Save::new(settings, slots, "the index is damaged")?.write_to(&|_, _| Ok(()), Stage::unwatched()).map(drop)
}

/// The disk starts on the bytes at once, and so works while the next are made ready.
fn write_behind(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)?;
    #[cfg(target_os = "linux")]
    if bytes.len() >= TASK_BYTES / 2 {
        use std::os::fd::AsRawFd;
        // SAFETY: the file is open, and the call changes no byte. The final sync reports any failure.
        unsafe {
            libc::sync_file_range(
                file.as_raw_fd(),
                offset as _,
                bytes.len() as _,
                libc::SYNC_FILE_RANGE_WRITE,
            )
        };
    }
    Ok(())
}

struct Save<'a> {
    slots: &'a dyn Slots,
    layout: Layout,
    ids: Vec<u64>,
    /// The sections that are made whole in memory.
    others: Vec<(Tag, Vec<u8>)>,
    /// Starts the message of a fault.
    verdict: &'static str,
}

impl<'a> Save<'a> {
    fn new(settings: &Settings, slots: &'a dyn Slots, verdict: &'static str) -> Result<Self> {
        let len = slots.len();
        check_room(&[len * BOOKKEEPING], "the ids")?;
        let catalog = slots.catalog();
        let entries = slots.entries();
        validate::slots(catalog, &entries).map_err(|fault| Error::corrupt(format!("{verdict}: {fault}")))?;
        // A write may be filling the vacant slots.
        let held = (0..len as u32).map(|slot| Some(slot).filter(|&slot| !catalog.vacant.has(slot)));
        let ids = held.clone().map(|slot| slot.map_or(0, |slot| catalog.ids.get(slot))).collect();
        let mut attributes = Vec::new();
        columns::encode(&catalog.columns.read(held)?, &mut attributes)?;
        let has_attributes = !catalog.columns.list.is_empty();
        let listed = |tag: Tag, slots: &SlotSet| {
            (!slots.is_empty()).then(|| (tag, slots.iter().flat_map(u32::to_le_bytes).collect()))
        };
        let row_type = slots.row_type();
        let head = Head::encode(settings, Shape { len, row_type, entries: entries.len() });
        let others = [
            Some((HEAD, bytes_of(&head).to_vec())),
            Some((ENTRIES, cast_slice(&entries).to_vec())),
            listed(REMOVED, &catalog.removed),
            listed(VACANT, &catalog.vacant),
            (catalog.added > 0).then(|| (GROWN, (catalog.added.min(len) as u32).to_le_bytes().to_vec())),
            settings.tuned.map(|_| (TUNED, Vec::new())),
            Some((SCHEMA, columns::encode_schema(&catalog.columns)?)).filter(|_| has_attributes),
            has_attributes.then_some((ATTRIBUTES, attributes)),
        ];
        let others: Vec<_> = others.into_iter().flatten().collect();
        let large = [
            (ROWS, row_type.bytes()),
            (SUMS, size_of::<u32>()),
            (IDS, size_of::<u64>()),
            (EDGES, size_of::<List>()),
        ];
        let small = others.iter().map(|(tag, bytes)| (*tag, bytes.len()));
        let layout = Layout::new(&Vec::from_iter(small.chain(large.map(|(tag, bytes)| (tag, len * bytes)))));
        Ok(Self { slots, layout, ids, others, verdict })
    }

    fn write_to(self, sink: Sink<'_>, stage: Stage<'_>) -> Result<Fingerprint> {
        let Self { slots, mut layout, ids, others, verdict } = self;
        let catalog = slots.catalog();
        let len = slots.len();
        let length = layout.length as usize;
        let damaged = |fault: &dyn std::fmt::Display| Error::corrupt(format!("{verdict}: {fault}"));
        let whole = |bytes: &[u8], offset| {
            let mut summed = Hasher::new();
            write_chunk(sink, bytes, offset, &mut summed).map(|()| summed)
        };
        // `fill` is given the first slot of each chunk.
        let in_chunks =
            |row_type: RowType, offset: u64, fill: &mut dyn FnMut(usize, &mut [u8]) -> Result<()>| {
                let step = row_type.rows_in(CHUNK_BYTES);
                let mut filled = Rows::none(row_type);
                let mut spare = Rows::zeroed(step.min(len), row_type)?;
                let mut summed = Hasher::new();
                let mut at = offset;
                // One chunk is written while the next is filled, so the last turn only writes.
                for first in (0..len).step_by(step).chain([len]) {
                    stage.report_count(at as usize, length)?;
                    let count = step.min(len - first);
                    if spare.view().len() < count {
                        spare = Rows::zeroed(count, row_type)?;
                    }
                    spare.truncate(count);
                    let mut written = Ok(());
                    rayon::in_place_scope(|scope| {
                        scope.spawn(|_| written = write_chunk(sink, filled.view().bytes(), at, &mut summed));
                        if count > 0 { fill(first, spare.bytes_mut()) } else { Ok(()) }
                    })?;
                    written?;
                    at += filled.view().bytes().len() as u64;
                    std::mem::swap(&mut filled, &mut spare);
                }
                Ok(summed)
            };

        for (tag, bytes) in &others {
            layout.fill(*tag, |offset| whole(bytes, offset))?;
        }
        let row_type = slots.row_type();
        let mut sums: Vec<u32> = Vec::new();
        reserve(&mut sums, len, "the rows' checksums")?;
        layout.fill(ROWS, |offset| {
            in_chunks(row_type, offset, &mut |first, rows| {
                slots.read_rows(first, rows)?;
                catalog.blank_vacant(first, rows, row_type);
                sums.par_extend(rows.par_chunks_exact(row_type.bytes()).with_min_len(256).map(row_sum));
                row_type.view(rows).check_values_from("slot", first).map_err(|error| damaged(&error))
            })
        })?;
        layout.fill(SUMS, |offset| whole(cast_slice(&sums), offset))?;
        layout.fill(IDS, |offset| whole(cast_slice(&ids), offset))?;
        layout.fill(EDGES, |offset| {
            // Any type of four bytes gives a chunk its size.
            in_chunks(RowType { dim: DEGREE, element: ElementType::F32 }, offset, &mut |first, lists| {
                const TASK_LISTS: usize = 4096;
                let lists: &mut [u32] = cast_slice_mut(lists);
                slots.read_edges(first, lists)?;
                let vacant = catalog.vacant.within(first..first + lists.len() / DEGREE);
                vacant.for_each(|slot| lists[(slot - first) * DEGREE..][..DEGREE].fill(NO_EDGE));
                let check = |(at, lists)| validate::lists(first + at * TASK_LISTS, lists, len).err();
                let fault = lists.par_chunks(TASK_LISTS * DEGREE).enumerate().find_map_first(check);
                fault.map_or(Ok(()), |fault| Err(damaged(&fault)))
            })
        })?;
        let (front, fingerprint) = layout.front(len, catalog.removed.len());
        sink(&front, 0)?;
        stage.report(1.0).map(|()| fingerprint)
    }
}

fn write_chunk(sink: Sink<'_>, bytes: &[u8], offset: u64, summed: &mut Hasher) -> Result<()> {
    let write =
        |(at, part): (usize, &[u8])| sink(part, offset + (at * TASK_BYTES) as u64).map(|()| sum(part));
    let sums = bytes.par_chunks(TASK_BYTES).enumerate().map(write).collect::<Result<Vec<_>>>()?;
    sums.iter().for_each(|sum| summed.combine(sum));
    Ok(())
}
