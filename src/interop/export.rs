//! Writes an index for another library.

use std::io::BufWriter;
use std::path::Path;

use super::hnswlib;
use super::levels::Levels;
use crate::format;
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
        let (settings, mut contents, edits) = self.to_host()?;
        if !edits.removed.is_empty() {
            let copy = Self::place(self.pin().store.target(), contents, settings, &edits, &self.0.placement)?;
            copy.compact()?;
            contents = copy.to_host()?.1;
        }
        let upper = in_live_pool(|| Levels::build(&contents, settings.metric))?;
        format::replace(path.as_ref(), |file| {
            hnswlib::write(&mut BufWriter::with_capacity(1 << 20, file), &contents, settings.metric, &upper)
        })
    }
}
