//! Makes an index: from rows, or from another index.

use super::handle::Index;
use super::pools::in_live_pool;
use super::store::Target;
use crate::graph::{Edits, Settings};
use crate::types::{BuildOptions, LoadOptions, Result, Vectors, check_ids, check_len};
use crate::util::span;

impl Index {
    /// Indexes `rows`. A row's id is its number, from 0.
    pub fn build(rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        Self::build_from(None, rows, options)
    }

    /// Indexes `rows` under the caller's `ids`: one for each row, and no two alike.
    pub fn build_with_ids(ids: &[u64], rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        in_live_pool(|| check_ids(ids, rows))?;
        Self::build_from(Some(ids), rows, options)
    }

    fn build_from(ids: Option<&[u64]>, rows: Vectors<'_>, options: &BuildOptions) -> Result<Self> {
        let _span = span!("build", rows = rows.len(), dim = rows.dim());
        check_len(rows.len())?;
        let target = Target::open(options.placement.device)?;
        let store = in_live_pool(|| target.build(ids, rows, options))?;
        options.progress.report(1.0)?;
        let BuildOptions { metric, seed, .. } = *options;
        let settings = Settings { metric, seed, tuned: None, built_on: store.backend() };
        Ok(Self::new(store, rows, settings, &Edits::default(), &options.placement))
    }

    /// Makes an index with the same rows and graph on another device; later writes to one do not change the
    /// other. With [`keep_host_copy`](LoadOptions::keep_host_copy), this moves an index off a GPU that has
    /// faulted.
    pub fn copy_to(&self, options: &LoadOptions) -> Result<Self> {
        let _span = span!("copy_to");
        let target = Target::open(options.device)?;
        let (settings, contents, edits) = self.to_host()?;
        Self::place(target, contents, settings, &edits, options)
    }
}
