//! Makes an index: from rows, or from another index.

use super::builder::Builder;
use super::handle::Index;
use super::pools::in_live_pool;
use super::store::Target;
use crate::types::{Attributes, BuildOptions, LoadOptions, Result, Vectors, check_ids, check_len};
use crate::util::span;

impl Index {
    /// Indexes `rows`. A row's id is its number, from 0. A [`Builder`] takes rows in batches, or from a GPU.
    pub fn build(rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        Self::build_with_attributes(None, rows, &Attributes::new(), options)
    }

    /// Indexes `rows` under the caller's `ids`: one for each row, and no two alike.
    pub fn build_with_ids(ids: &[u64], rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        Self::build_with_attributes(Some(ids), rows, &Attributes::new(), options)
    }

    /// Indexes `rows` that have `attributes`, under their `ids` or else their numbers. [`col`](crate::col) has an example.
    pub fn build_with_attributes(
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        attributes: &Attributes,
        options: &BuildOptions,
    ) -> Result<Self> {
        in_live_pool(|| ids.map_or(Ok(()), |ids| check_ids(ids, rows.len())))?;
        check_len(rows.len())?;
        let mut builder = Builder::new(options)?;
        builder.expect_rows(rows.len())?;
        builder.add_with_attributes(ids, rows, attributes)?;
        builder.finish_distinct()
    }

    /// Makes an index with the same rows and graph on another device; later writes to one do not change the
    /// other. With [`keep_host_copy`](LoadOptions::keep_host_copy), this moves an index off a GPU that has
    /// faulted.
    pub fn copy_to(&self, options: &LoadOptions) -> Result<Self> {
        let _span = span!("copy_to");
        let target = Target::open(options.device)?;
        self.with_slots(|settings, slots| Self::place(target, slots, settings, options))
    }
}
