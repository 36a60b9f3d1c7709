//! Adding, replacing and removing rows. A write makes a new snapshot beside the old one, and publishes it last.

use super::handle::Index;
use super::pools::{in_live_pool, in_writers_pool, outside_pools};
use super::rebuild::Rebuild;
use super::revision::Revision;
use super::snapshot::Snapshot;
use crate::cuda::{DeviceVectors, Incoming};
use crate::graph::{Labels, distinct};
use crate::rows::Columns;
use crate::types::{Attributes, BuildOptions, Error, Result, Rows, Stage, Vectors, check_ids, check_len};
use crate::util::span;

/// The rows of a write, which are valid.
#[derive(Clone, Copy)]
struct Batch<'a> {
    ids: &'a [u64],
    rows: Incoming<'a>,
    attributes: &'a Attributes,
}

impl Index {
    /// Adds `rows` under new `ids`. An id that the index has, or that is given twice, is an error.
    ///
    /// Like every write, it is all or nothing, and every search that starts after it returns sees it.
    /// Searches go on meanwhile; writes take turns. Its cost follows the rows written, though the first write
    /// also sorts the ids.
    ///
    /// Rows of another element type are rounded to an index of `f16` or `bf16`, and must fit one of bytes exactly.
    pub fn add(&self, ids: &[u64], rows: Vectors<'_>) -> Result<()> {
        self.add_with_attributes(ids, rows, &Attributes::new())
    }

    /// As [`add`](Self::add), for an index whose rows have attributes. It must give them all. An index that has no
    /// rows and no attributes takes on those of its first write.
    pub fn add_with_attributes(&self, ids: &[u64], rows: Vectors<'_>, attributes: &Attributes) -> Result<()> {
        let _span = span!("add", rows = ids.len());
        self.put(ids, rows, attributes, false)
    }

    /// As [`add`](Self::add), but a row takes the place of any that has its id, and keeps that one's attributes.
    pub fn upsert(&self, ids: &[u64], rows: Vectors<'_>) -> Result<()> {
        self.upsert_with_attributes(ids, rows, &Attributes::new())
    }

    /// As [`upsert`](Self::upsert). An old row keeps the attributes that are left out, and a new one needs them all.
    pub fn upsert_with_attributes(
        &self,
        ids: &[u64],
        rows: Vectors<'_>,
        attributes: &Attributes,
    ) -> Result<()> {
        let _span = span!("upsert", rows = ids.len());
        self.put(ids, rows, attributes, true)
    }

    /// As [`add_with_attributes`](Self::add_with_attributes), for rows on the index's GPU. They are read after what is queued on `stream`, a
    /// `CUstream` or `cudaStream_t`, and may be used again when this returns.
    ///
    /// # Safety
    /// `stream` is live, and nothing frees or writes the rows until this returns.
    pub unsafe fn add_from_device(
        &self,
        ids: &[u64],
        rows: DeviceVectors,
        attributes: &Attributes,
        stream: usize,
    ) -> Result<()> {
        let _span = span!("add", rows = ids.len());
        // SAFETY: the caller's promise is the same.
        unsafe { self.put_from_device(ids, rows, attributes, stream, false) }
    }

    /// As [`upsert_with_attributes`](Self::upsert_with_attributes), for rows on the index's GPU.
    ///
    /// # Safety
    /// As [`add_from_device`](Self::add_from_device).
    pub unsafe fn upsert_from_device(
        &self,
        ids: &[u64],
        rows: DeviceVectors,
        attributes: &Attributes,
        stream: usize,
    ) -> Result<()> {
        let _span = span!("upsert", rows = ids.len());
        // SAFETY: the caller's promise is the same.
        unsafe { self.put_from_device(ids, rows, attributes, stream, true) }
    }

    /// Removes the rows with these ids, and says how many there were. Other ids are ignored.
    ///
    /// No later search returns them, but their values stay in memory and in saved files until their slots are used
    /// again. [`compact`](Self::compact) erases them at once.
    pub fn remove(&self, ids: &[u64]) -> Result<usize> {
        let _span = span!("remove", rows = ids.len());
        self.write(|old| {
            let removed = distinct(old.slots_of(ids)?.into_iter().flatten().collect());
            let new = (!removed.is_empty()).then(|| self.changed(old, &removed, None)).transpose()?;
            Ok((new, removed.len()))
        })
    }

    /// Rebuilds the index from its live rows, if it has been written since its build. Removed rows are then
    /// in no file that is saved later, and leave memory when the last search of an older snapshot ends.
    /// While it runs, it needs the memory of a build beside the index. No index needs it to stay fast.
    pub fn compact(&self) -> Result<()> {
        let _span = span!("compact");
        self.write(|old| {
            let is_written = !old.catalog().removed.is_empty() || old.catalog().added > 0;
            Ok((is_written.then(|| self.rebuilt(old, &[], None)).transpose()?, ()))
        })
    }

    fn write<R: Send>(
        &self,
        write: impl FnOnce(&Snapshot) -> Result<(Option<Snapshot>, R)> + Send,
    ) -> Result<R> {
        outside_pools(|| self.0.snapshot.write(|old| in_writers_pool(|| write(old))))
    }

    fn put(&self, ids: &[u64], rows: Vectors<'_>, attributes: &Attributes, replace: bool) -> Result<()> {
        self.check_dim("row", rows.dim())?;
        let element = self.0.row_type.as_given().element;
        let converted = in_live_pool(|| {
            check_ids(ids, rows.len())?;
            rows.check_values("row")?;
            (rows.element() != element).then(|| Rows::converted(rows, 0, element)).transpose()
        })?;
        let rows = Incoming::Host(self.0.row_type.view(converted.as_ref().map_or(rows, Rows::view).bytes()));
        self.put_valid(Batch { ids, rows, attributes }, replace)
    }

    /// # Safety
    /// As [`add_from_device`](Self::add_from_device).
    unsafe fn put_from_device(
        &self,
        ids: &[u64],
        rows: DeviceVectors,
        attributes: &Attributes,
        stream: usize,
        replace: bool,
    ) -> Result<()> {
        self.check_dim("row", rows.dim)?;
        let rows = rows.as_bits_if(self.is_of_bits())?;
        in_live_pool(|| check_ids(ids, rows.len))?;
        let target = self.pin().store.target();
        let mut staged = target.spool_for_a_write(self.0.row_type, self.0.metric)?;
        staged.reserve(rows.len)?;
        // SAFETY: the caller's promise is the same.
        unsafe { staged.push_from_device(rows, stream, Stage::unwatched()) }?;
        self.put_valid(Batch { ids, rows: staged.as_incoming(), attributes }, replace)
    }

    fn put_valid(&self, batch: Batch<'_>, replace: bool) -> Result<()> {
        let Batch { ids, attributes, .. } = batch;
        if ids.is_empty() {
            return attributes.check(0, 0);
        }
        self.write(|old| {
            let slots = old.slots_of(ids)?;
            if !replace && let Some(row) = slots.iter().position(Option::is_some) {
                return Err(Error::invalid(format!(
                    "row {row} has id {}, which the index has already",
                    ids[row]
                )));
            }
            let catalog = old.catalog();
            let is_blank = catalog.live() == 0 && catalog.columns.list.is_empty();
            let columns = if is_blank { &Columns::like(attributes)? } else { &catalog.columns };
            let attributes = &columns.completed(attributes, 0, slots.iter().copied())?;
            let replaced = distinct(slots.into_iter().flatten().collect());
            check_len(catalog.live() - replaced.len() + ids.len())?;
            Ok((Some(self.changed(old, &replaced, Some(Batch { attributes, ..batch }))?), ()))
        })
    }

    /// `old` without the slots `removed`, which rise, and with a `batch` whose attributes are complete.
    fn changed(&self, old: &Snapshot, removed: &[u32], batch: Option<Batch<'_>>) -> Result<Snapshot> {
        let kept = old.catalog().live() - removed.len();
        let brought = batch.map_or(0, |batch| batch.ids.len());
        match Rebuild::of(kept, removed.len(), brought) {
            Rebuild::Now => return self.rebuilt(old, removed, batch),
            Rebuild::IfItFits if old.store.has_room_to_build(kept + brought)? => {
                match self.rebuilt(old, removed, batch) {
                    Ok(rebuilt) => return Ok(rebuilt),
                    Err(error) => error.unless_out_of_memory("a rebuild")?,
                }
            }
            Rebuild::IfItFits | Rebuild::No => {}
        }
        let revise = || {
            // SAFETY: writes take turns, and each is given the newest snapshot. One revision is dropped before the next.
            let mut revision = unsafe { Revision::begin(old, removed.len().max(brought)) }?;
            revision.remove(removed);
            if let Some(Batch { ids, rows, attributes }) = batch {
                revision.add(ids, rows, attributes, self.0.placement.progress.of("write"))?;
            }
            Result::Ok(revision)
        };
        let mut revision = revise()?;
        if let Err(error) = revision.keep_up() {
            drop(revision);
            revision = error.unless_out_of_memory("upkeep").and_then(|()| revise())?;
        }
        revision.finish()
    }

    /// The same, by a new build.
    fn rebuilt(&self, old: &Snapshot, removed: &[u32], batch: Option<Batch<'_>>) -> Result<Snapshot> {
        let _span = span!("rebuild");
        let kept = old.live_ids()?.filter(|(_, slot)| removed.binary_search(slot).is_err());
        let (mut ids, slots): (Vec<u64>, Vec<u32>) = kept.unzip();
        let attributes = old.catalog().columns.read(slots.iter().copied().map(Some))?;
        let mut columns = Columns::like(batch.map_or(&attributes, |batch| batch.attributes))?;
        // SAFETY: the columns are new, and each takes the place of the last.
        columns = unsafe { columns.extended(0, slots.len(), &attributes) }?;
        if let Some(batch) = batch {
            // SAFETY: as above.
            columns = unsafe { columns.extended(slots.len(), batch.ids.len(), batch.attributes) }?;
            ids.extend(batch.ids);
        }
        let placement = self.0.placement.clone();
        let options = BuildOptions { placement, ..BuildOptions::new(self.0.metric).seed(self.0.seed) };
        let rows = batch.map_or(Incoming::Host(self.0.row_type.none()), |batch| batch.rows);
        let labels = Labels { ids: Some(&ids), columns: &columns };
        Snapshot::new(|life| old.store.rebuild(&slots, rows, labels, &options, life), old.store.backend())
    }
}
