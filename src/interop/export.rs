//! Writes an index for another library.

use std::io::BufWriter;
use std::path::Path;

use super::hnswlib;
use super::levels::Levels;
use crate::format;
use crate::graph::Contents;
use crate::index::{Index, in_live_pool};
use crate::types::Result;
use crate::util::span;

impl Index {
    /// Writes a file for hnswlib's `load_index`, atomically as [`save`](Self::save) does. Its space is the
    /// metric's name, and its labels are the ids. Rows become `f32`, of unit length under the cosine.
    ///
    /// Removed rows are left out, which takes a rebuild of a copy of the index.
    pub fn export_hnswlib(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("export_hnswlib");
        let contents = self.with_slots(|settings, slots| {
            if slots.catalog().removed.is_empty() {
                return Contents::read(slots);
            }
            let copy = Self::place(self.pin().store.target(), slots, settings, &self.0.placement)?;
            copy.compact()?;
            copy.with_slots(|_, slots| Contents::read(slots))
        })?;
        let metric = self.0.metric;
        let upper = in_live_pool(|| Levels::build(&contents, metric))?;
        let path = path.as_ref();
        format::replace(path, |file| {
            hnswlib::write(&mut BufWriter::with_capacity(1 << 20, file), &contents, metric, &upper)
                .map_err(|cause| format::unwritable(path, cause))
        })
    }
}
