//! Writes an index for another library.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use super::hierarchy::Hierarchy;
use super::{faiss, hnswlib, products};
use crate::format;
use crate::graph::{Catalog, Contents};
use crate::index::{Index, in_live_pool};
use crate::types::{Error, Metric, Result};
use crate::util::span;

impl Index {
    /// Writes a file for hnswlib's `load_index`, atomically as [`save`](Self::save) does. Its space is the
    /// metric's name, and its labels are the ids. Rows become `f32`, of unit length under the cosine.
    ///
    /// Attributes are left out. So are removed rows, which takes a rebuild of a copy of the index.
    pub fn export_hnswlib(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("export_hnswlib");
        let graph = self.hierarchy(|_| Ok(()))?;
        replace(path.as_ref(), |out| hnswlib::write(out, &graph))
    }

    /// As [`export_hnswlib`](Self::export_hnswlib), for FAISS's `read_index`: an `IndexIDMap2` around an
    /// `IndexHNSWFlat`. Its ids are signed, so one past `i64::MAX` is an error.
    ///
    /// FAISS has no cosine. Such an index becomes one of unit rows under the inner product, so normalise the
    /// queries, and any rows that you add there.
    pub fn export_faiss(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("export_faiss");
        let graph = self
            .hierarchy(|catalog| faiss::check_ids(catalog.live_slots().map(|slot| catalog.ids.get(slot))))?;
        replace(path.as_ref(), |out| faiss::write(out, &graph))
    }

    /// Of the live rows of one snapshot, which `check` sees before any long work.
    fn hierarchy(&self, check: impl FnOnce(&Catalog) -> Result<()> + Send) -> Result<Hierarchy> {
        if self.is_of_bits() {
            return Err(Error::invalid("an index under hamming cannot be exported: those files hold floats"));
        }
        let mut contents = self.with_slots(|settings, slots| {
            check(slots.catalog())?;
            if slots.catalog().removed.is_empty() {
                return Contents::read(slots);
            }
            let copy = Self::place(self.pin().store.target(), slots, settings, &self.0.placement)?;
            copy.compact()?;
            copy.with_slots(|_, slots| Contents::read(slots))
        })?;
        in_live_pool(|| {
            if self.0.metric == Metric::InnerProduct {
                products::link(self, &mut contents)?;
            }
            Hierarchy::build(contents, self.0.metric)
        })
    }
}

fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    format::replace(path, |file| {
        write(&mut BufWriter::with_capacity(1 << 20, file)).map_err(|cause| format::unwritable(path, cause))
    })
}
