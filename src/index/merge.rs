//! Joins indexes into a new one, by a build from their live rows.

use super::builder::Builder;
use super::handle::Index;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{BuildOptions, Error, LoadOptions, Result, check_len, first_repeat};
use crate::util::{Pin, span};

/// The most bytes of rows, with their bookkeeping, that are on their way at once.
const BATCH_BYTES: usize = 32 << 20;

/// One of the indexes, as it stood when the merge began.
struct Part<'a> {
    index: &'a Index,
    snapshot: Pin<'a, Snapshot>,
}

impl Index {
    /// Builds a new index of all the rows of `indexes`, with their ids and attributes. They may be on any devices,
    /// and stay as they are; writes that they take meanwhile are left out.
    ///
    /// They must have one metric, dimension, element type and set of attributes, and no id may be in two. It
    /// takes as long as a build, and has the seed of the first. To put a few rows into a large index,
    /// [`add`](Self::add) them.
    ///
    /// ```
    /// # use warpwalk::{BuildOptions, Index, LoadOptions, Vectors};
    /// let options = BuildOptions::default();
    /// let old = Index::build_with_ids(&[1, 2], Vectors::new(&[0.0f32, 1.0], 1)?, &options)?;
    /// let new = Index::build_with_ids(&[7], Vectors::new(&[5.0f32], 1)?, &options)?;
    /// assert_eq!(Index::merge([&old, &new], &LoadOptions::new())?.ids()?, [1, 2, 7]);
    /// # Ok::<(), warpwalk::Error>(())
    /// ```
    pub fn merge<'a>(indexes: impl IntoIterator<Item = &'a Self>, options: &LoadOptions) -> Result<Self> {
        let _span = span!("merge");
        let parts = Vec::from_iter(indexes.into_iter().map(|index| Part { index, snapshot: index.pin() }));
        let first = parts.first().ok_or_else(|| Error::invalid("there is no index to merge"))?.index;
        check_alike(&parts)?;
        let len = parts.iter().map(|part| part.snapshot.catalog().live()).sum();
        check_len(len)?;
        in_live_pool(|| check_disjoint(&parts, len))?;

        let recipe = BuildOptions::new(first.0.metric).seed(first.0.seed);
        let mut builder = Builder::new(&BuildOptions { placement: options.clone(), ..recipe })?;
        builder.expect_rows(len)?;
        // With no rows at all, this batch is what gives the dimension and the attributes.
        let model = parts.iter().find(|part| !part.is_blank()).unwrap_or(&parts[0]);
        model.feed(&mut builder, &[])?;
        for part in &parts {
            let slots = Vec::from_iter(part.snapshot.catalog().live_slots());
            let mut batches = slots.chunks(BATCH_BYTES / (first.0.row_type.bytes() + BOOKKEEPING));
            batches.try_for_each(|batch| part.feed(&mut builder, batch))?;
        }
        builder.finish_distinct()
    }
}

impl Part<'_> {
    /// Such an index has yet to take on attributes, so it goes with any.
    fn is_blank(&self) -> bool {
        let catalog = self.snapshot.catalog();
        catalog.live() == 0 && catalog.columns.list.is_empty()
    }

    /// In words, and whatever their order.
    fn attributes(&self) -> String {
        let schema = self.snapshot.catalog().columns.schema();
        let mut columns = Vec::from_iter(schema.iter().map(|(name, kind)| format!("{name:?} ({kind})")));
        columns.sort_unstable();
        if columns.is_empty() { "none".to_owned() } else { columns.join(", ") }
    }

    fn feed(&self, builder: &mut Builder, slots: &[u32]) -> Result<()> {
        let catalog = self.snapshot.catalog();
        let ids = Vec::from_iter(slots.iter().map(|&slot| catalog.ids.get(slot)));
        let attributes = catalog.columns.read(slots.iter().copied().map(Some))?;
        builder.add_with_attributes(Some(&ids), self.index.fetch(&self.snapshot, slots)?.view(), &attributes)
    }
}

fn check_alike(parts: &[Part<'_>]) -> Result<()> {
    let all = || parts.iter().enumerate();
    check_same("metric", all().map(|(at, part)| (at, part.index.info().metric.to_string())))?;
    check_same("dimension", all().map(|(at, part)| (at, part.index.info().dim.to_string())))?;
    check_same("element type", all().map(|(at, part)| (at, part.index.0.row_type.element.to_string())))?;
    check_same(
        "attributes",
        all().filter(|(_, part)| !part.is_blank()).map(|(at, part)| (at, part.attributes())),
    )
}

/// Each of `values` follows the number of its index.
fn check_same(what: &str, mut values: impl Iterator<Item = (usize, String)>) -> Result<()> {
    let Some((first, wanted)) = values.next() else { return Ok(()) };
    match values.find(|(_, value)| *value != wanted) {
        Some((at, value)) => Err(Error::invalid(format!(
            "the indexes differ in {what}: index {first} has {wanted}, but index {at} has {value}"
        ))),
        None => Ok(()),
    }
}

/// Before any row is read, and by the numbers of the indexes, which the builder does not know.
fn check_disjoint(parts: &[Part<'_>], len: usize) -> Result<()> {
    check_room(&[len * BOOKKEEPING], "the ids")?;
    let mut ids = Vec::with_capacity(len);
    let mut ends = Vec::new();
    for part in parts {
        ids.extend(part.snapshot.live_ids()?.map(|(id, _)| id));
        ends.push(ids.len());
    }
    let Some((first, again)) = first_repeat(&ids) else { return Ok(()) };
    let [one, other] = [first, again].map(|at| ends.partition_point(|&end| end <= at));
    Err(Error::invalid(format!("id {} is in both index {one} and index {other}", ids[first])))
}
