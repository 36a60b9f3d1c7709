//! Adding, replacing and removing rows. A write makes a new snapshot beside the old one, and publishes it last.

use std::sync::Arc;

use crate::contents::Edits;
use crate::error::{Error, ErrorKind, Result};
use crate::index::{Index, check_ids, check_len};
use crate::options::BuildOptions;
use crate::selection::Selection;
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::trace::span;
use crate::vectors::{Rows, Vectors};
use crate::writer_threads::{in_own_pool, outside_pools};

/// A write rebuilds the index once more than one slot in this many is removed,
const SLOTS_A_REMOVED: usize = 12;
/// or appended. Either way it has written a fixed share of the rows that it builds on.
const SLOTS_AN_APPENDED: usize = 3;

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
            let new =
                self.changed(old, &removed, &[], Rows::zeroed(0, self.0.dim, self.0.element).view(), gone)?;
            let count = old.len() - new.len();
            Ok((Some(new), count))
        })
    }

    /// Rebuilds the index from its live rows, if it has been written since its build. Removed rows are then
    /// in no file that is saved later, and leave memory when the last search of an older snapshot ends.
    /// While it runs, it needs the memory of a build beside the index.
    pub fn compact(&self) -> Result<()> {
        let _span = span!("compact");
        let nothing = Rows::zeroed(0, self.0.dim, self.0.element);
        self.write(|old| {
            let written = old.live.is_some() || old.appended > 0;
            Ok((
                written.then(|| self.rebuilt(old, old.live.as_deref(), &[], nothing.view())).transpose()?,
                (),
            ))
        })
    }

    /// The stored row with each of `ids`, if there is one. Every element type fits an `f32` exactly.
    pub fn get(&self, ids: &[u64]) -> Result<Vec<Option<Vec<f32>>>> {
        let _span = span!("get", rows = ids.len());
        let snapshot = self.pin();
        let slots = snapshot.slots_of(ids)?;
        let rows = self.fetch(&snapshot, &slots.iter().flatten().copied().collect::<Vec<u32>>())?;
        let mut found = (0..).map(|row| rows.view().wide_row(row).into_owned());
        Ok(slots.iter().map(|slot| slot.and_then(|_| found.next())).collect())
    }

    /// The id of every row, rising.
    pub fn ids(&self) -> Result<Vec<u64>> {
        let mut ids: Vec<u64> = self.pin().live_ids()?.into_iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub(crate) fn fetch(&self, snapshot: &Snapshot, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), self.0.dim, self.0.element);
        snapshot.store.fetch(slots, rows.bytes_mut())?;
        Ok(rows)
    }

    fn write<R: Send>(
        &self,
        write: impl FnOnce(&Snapshot) -> Result<(Option<Snapshot>, R)> + Send,
    ) -> Result<R> {
        outside_pools(|| self.0.snapshot.write(|old| in_own_pool(|| write(old))))
    }

    fn put(&self, ids: &[u64], rows: Vectors<'_>, replace: bool) -> Result<()> {
        self.check_dim("row", rows.dim())?;
        check_ids(ids, rows)?;
        rows.check_values("row")?;
        let converted =
            (rows.element() != self.0.element).then(|| rows.convert(self.0.element)).transpose()?;
        let rows = converted.as_ref().map_or(rows, Rows::view);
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
        rows: Vectors<'_>,
        moves: impl Iterator<Item = (u64, Option<u32>)>,
    ) -> Result<Snapshot> {
        let live = match removed {
            [] => old.live.clone(),
            _ => Some(Arc::new(Selection::without(old.live.as_deref(), removed))),
        };
        let slots = old.slots + ids.len();
        let appended = old.appended + ids.len();
        let len = live.as_ref().map_or(slots, |live| live.len(slots));
        let worn = SLOTS_A_REMOVED * (slots - len) > slots || SLOTS_AN_APPENDED * appended > slots;
        let rebuild = || self.rebuilt(old, live.as_deref(), ids, rows);
        if 2 * ids.len() > old.slots {
            return rebuild();
        }
        // A GPU that is too full for a rebuild may still take the write.
        let rebuild_if_it_fits = || match old.store.has_room_to_build(len)?.then(rebuild).transpose() {
            Ok(Some(rebuilt)) => Ok(Some(rebuilt)),
            Err(error) if error.kind() != ErrorKind::OutOfMemory => Err(error),
            _ => {
                tracing::warn!("a rebuild is put off for lack of GPU memory");
                Ok(None)
            }
        };
        if worn && let Some(rebuilt) = rebuild_if_it_fits()? {
            return Ok(rebuilt);
        }
        let store = if ids.is_empty() { old.store.clone() } else { old.store.append(ids, rows)? };
        if let Store::Cuda(index) = &store {
            if !worn
                && index.is_coded_too_coarsely()
                && let Some(rebuilt) = rebuild_if_it_fits()?
            {
                return Ok(rebuilt);
            }
            // Otherwise the first search would.
            live.as_ref().map(|live| index.upload_selection(live)).transpose()?;
        }
        let directory = old.directory.with(moves);
        let identity = Arc::new(());
        Ok(Snapshot { store, slots, appended, live, directory, identity, ..*old })
    }

    /// A new build, on the slots of `old` that are in `live` and then `rows`.
    fn rebuilt(
        &self,
        old: &Snapshot,
        live: Option<&Selection>,
        ids: &[u64],
        rows: Vectors<'_>,
    ) -> Result<Snapshot> {
        let _span = span!("rebuild");
        let kept =
            old.store.ids()?.into_iter().zip(0..).filter(|&(_, slot)| live.is_none_or(|live| live.has(slot)));
        let (mut all_ids, slots): (Vec<u64>, Vec<u32>) = kept.unzip();
        all_ids.extend(ids);
        let placement = self.0.placement.clone();
        let options = BuildOptions { placement, ..BuildOptions::new(self.0.metric).seed(self.0.seed) };
        let (store, effort) = old.store.rebuild(&slots, &all_ids, rows, &options)?;
        let built_on = store.backend();
        Ok(Snapshot::new(store, all_ids.len(), &Edits::default(), effort, built_on))
    }
}
