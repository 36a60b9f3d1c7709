//! Adding, replacing and removing rows. A write makes a new snapshot beside the old one, and publishes it last.

use std::sync::Arc;

use super::handle::Index;
use super::pools::{in_live_pool, in_writers_pool, outside_pools};
use super::rebuild::{Rebuild, Wear};
use super::snapshot::Snapshot;
use crate::cuda::{DeviceVectors, Incoming};
use crate::graph::Edits;
use crate::search::Selection;
use crate::types::{BuildOptions, Error, ErrorKind, Result, Rows, Stage, Vectors, check_ids, check_len};
use crate::util::span;

impl Index {
    /// Adds `rows` under new `ids`. An id that the index has, or that is given twice, is an error.
    ///
    /// Like every write, it is all or nothing, and every search that starts after it returns sees it.
    /// Searches go on meanwhile; writes take turns. Its cost follows the rows written, on average:
    /// the first write sorts the ids, and now and then one moves the rows to more room, or rebuilds the
    /// index as [`compact`](Self::compact) does.
    ///
    /// Rows of another element type are rounded to an index of `f16`, and must fit one of bytes exactly.
    pub fn add(&self, ids: &[u64], rows: Vectors<'_>) -> Result<()> {
        let _span = span!("add", rows = ids.len());
        self.put(ids, rows, false)
    }

    /// As [`add`](Self::add), but a row takes the place of any that has its id.
    pub fn upsert(&self, ids: &[u64], rows: Vectors<'_>) -> Result<()> {
        let _span = span!("upsert", rows = ids.len());
        self.put(ids, rows, true)
    }

    /// As [`add`](Self::add), for rows on the index's GPU. They are read after what is queued on `stream`, a
    /// `CUstream` or `cudaStream_t`, and may be used again when this returns.
    ///
    /// # Safety
    /// `stream` is live, and nothing frees or writes the rows until this returns.
    pub unsafe fn add_from_device(&self, ids: &[u64], rows: DeviceVectors, stream: usize) -> Result<()> {
        let _span = span!("add", rows = ids.len());
        // SAFETY: the caller's promise is the same.
        unsafe { self.put_from_device(ids, rows, stream, false) }
    }

    /// As [`upsert`](Self::upsert), for rows on the index's GPU.
    ///
    /// # Safety
    /// As [`add_from_device`](Self::add_from_device).
    pub unsafe fn upsert_from_device(&self, ids: &[u64], rows: DeviceVectors, stream: usize) -> Result<()> {
        let _span = span!("upsert", rows = ids.len());
        // SAFETY: the caller's promise is the same.
        unsafe { self.put_from_device(ids, rows, stream, true) }
    }

    /// Removes the rows with these ids, and says how many there were. Other ids are ignored.
    /// A call also copies one bit for each row of the index.
    ///
    /// No later search returns them, but their values stay in memory and in saved files until the next
    /// rebuild. [`compact`](Self::compact) erases them at once.
    pub fn remove(&self, ids: &[u64]) -> Result<usize> {
        let _span = span!("remove", rows = ids.len());
        self.write(|old| {
            let slots = old.slots_of(ids)?;
            let removed: Vec<u32> = slots.iter().flatten().copied().collect();
            if removed.is_empty() {
                return Ok((None, 0));
            }
            let gone = ids.iter().zip(slots).filter_map(|(&id, slot)| slot.map(|_| (id, None)));
            let new = self.changed(old, &removed, &[], Incoming::Host(self.0.row_type.none()), gone)?;
            let count = old.len() - new.len();
            Ok((Some(new), count))
        })
    }

    /// Rebuilds the index from its live rows, if it has been written since its build. Removed rows are then
    /// in no file that is saved later, and leave memory when the last search of an older snapshot ends.
    /// While it runs, it needs the memory of a build beside the index.
    pub fn compact(&self) -> Result<()> {
        let _span = span!("compact");
        let nothing = Incoming::Host(self.0.row_type.none());
        self.write(|old| {
            let written = old.live.is_some() || old.appended > 0;
            Ok((written.then(|| self.rebuilt(old, old.live.as_deref(), &[], nothing)).transpose()?, ()))
        })
    }

    fn write<R: Send>(
        &self,
        write: impl FnOnce(&Snapshot) -> Result<(Option<Snapshot>, R)> + Send,
    ) -> Result<R> {
        outside_pools(|| self.0.snapshot.write(|old| in_writers_pool(|| write(old))))
    }

    fn put(&self, ids: &[u64], rows: Vectors<'_>, replace: bool) -> Result<()> {
        self.check_dim("row", rows.dim())?;
        let element = self.0.row_type.element;
        let converted = in_live_pool(|| {
            check_ids(ids, rows.len())?;
            rows.check_values("row")?;
            (rows.element() != element).then(|| Rows::converted(rows, 0, element)).transpose()
        })?;
        self.put_valid(ids, Incoming::Host(converted.as_ref().map_or(rows, Rows::view)), replace)
    }

    /// # Safety
    /// As [`add_from_device`](Self::add_from_device).
    unsafe fn put_from_device(
        &self,
        ids: &[u64],
        rows: DeviceVectors,
        stream: usize,
        replace: bool,
    ) -> Result<()> {
        self.check_dim("row", rows.dim)?;
        in_live_pool(|| check_ids(ids, rows.len))?;
        let mut staged =
            self.pin().store.target().spool(self.0.row_type, &BuildOptions::new(self.0.metric))?;
        staged.reserve(rows.len)?;
        // SAFETY: the caller's promise is the same.
        unsafe { staged.push_from_device(rows, stream, Stage::unwatched()) }?;
        self.put_valid(ids, staged.as_incoming(), replace)
    }

    fn put_valid(&self, ids: &[u64], rows: Incoming<'_>, replace: bool) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.write(|old| {
            let slots = old.slots_of(ids)?;
            if !replace && let Some(row) = slots.iter().position(Option::is_some) {
                return Err(Error::invalid(format!(
                    "row {row} has id {}, which the index has already",
                    ids[row]
                )));
            }
            check_len(old.slots + ids.len())?;
            let replaced: Vec<u32> = slots.into_iter().flatten().collect();
            let moved = ids.iter().copied().zip((old.slots as u32..).map(Some));
            Ok((Some(self.changed(old, &replaced, ids, rows, moved)?), ()))
        })
    }

    /// `old` without the slots `removed`, and with `rows`. `moves` gives each id that changes its new slot.
    fn changed(
        &self,
        old: &Snapshot,
        removed: &[u32],
        ids: &[u64],
        rows: Incoming<'_>,
        moves: impl Iterator<Item = (u64, Option<u32>)>,
    ) -> Result<Snapshot> {
        let live = match removed {
            [] => old.live.clone(),
            _ => Some(Arc::new(Selection::without(old.live.as_deref(), removed))),
        };
        let slots = old.slots + ids.len();
        let appended = old.appended + ids.len();
        let len = live.as_ref().map_or(slots, |live| live.len(slots));
        let wear = Wear { slots, removed: slots - len, appended, coarse: 0, brought: ids.len() };
        let rebuild = || self.rebuilt(old, live.as_deref(), ids, rows);
        // A GPU that is too full for a rebuild may still take the write.
        let rebuild_if_it_fits = || match old.store.has_room_to_build(len)?.then(rebuild).transpose() {
            Ok(Some(rebuilt)) => Ok(Some(rebuilt)),
            Err(error) if error.kind() != ErrorKind::OutOfMemory => Err(error),
            _ => {
                tracing::warn!("a rebuild is put off for lack of GPU memory");
                Ok(None)
            }
        };
        let due = wear.rebuild();
        let rebuilt = match due {
            Rebuild::Now => Some(rebuild()?),
            Rebuild::IfItFits => rebuild_if_it_fits()?,
            Rebuild::NotYet => None,
        };
        if let Some(rebuilt) = rebuilt {
            return Ok(rebuilt);
        }
        let stage = self.0.placement.progress.of("write");
        let store = if ids.is_empty() { old.store.clone() } else { old.store.append(ids, rows, stage)? };
        // Only linking the rows shows whether the codes suit them.
        let linked = Wear { coarse: store.coarse_rows(), ..wear };
        if linked.rebuild() != due
            && let Some(rebuilt) = rebuild_if_it_fits()?
        {
            return Ok(rebuilt);
        }
        live.as_deref().map(|live| store.warm(live)).transpose()?;
        let id_map = old.id_map.with(moves);
        let identity = Arc::new(());
        Ok(Snapshot { store, slots, appended, live, id_map, identity, ..*old })
    }

    /// A new build, on the slots of `old` that are in `live` and then `rows`.
    fn rebuilt(
        &self,
        old: &Snapshot,
        live: Option<&Selection>,
        ids: &[u64],
        rows: Incoming<'_>,
    ) -> Result<Snapshot> {
        let _span = span!("rebuild");
        let kept =
            old.store.ids()?.into_iter().zip(0..).filter(|&(_, slot)| live.is_none_or(|live| live.has(slot)));
        let (mut all_ids, slots): (Vec<u64>, Vec<u32>) = kept.unzip();
        all_ids.extend(ids);
        let placement = self.0.placement.clone();
        let options = BuildOptions { placement, ..BuildOptions::new(self.0.metric).seed(self.0.seed) };
        let store = old.store.rebuild(&slots, &all_ids, rows, &options)?;
        let built_on = store.backend();
        Ok(Snapshot::new(store, all_ids.len(), &Edits::default(), built_on))
    }
}
