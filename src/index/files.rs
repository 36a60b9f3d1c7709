//! Keeps an index: in a file, as bytes, or in a file that several processes change.

use std::path::Path;
use std::sync::Arc;

use super::handle::Index;
use super::store::Target;
use crate::format;
use crate::format::Draft;
use crate::types::{Error, LoadOptions, Result};
use crate::util::span;

impl Index {
    /// Opens a file written by [`save`](Self::save), on any back end. A cut or altered file is an error.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let _span = span!("load");
        let target = Target::open(options.device)?;
        let (settings, contents, edits) = format::read(path.as_ref())?;
        Self::place(target, Arc::new(contents), settings, &edits, options)
    }

    /// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("save");
        let (settings, contents, edits) = self.to_host()?;
        format::write(path.as_ref(), &settings, &contents, &edits)
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let _span = span!("to_bytes");
        let (settings, contents, edits) = self.to_host()?;
        Ok(format::encode(&settings, &contents, &edits)?.to_vec())
    }

    /// As [`load`](Self::load), from the bytes of a file.
    pub fn from_bytes(bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let _span = span!("from_bytes");
        let target = Target::open(options.device)?;
        let (settings, contents, edits) = format::from_bytes(bytes)?;
        Self::place(target, Arc::new(contents), settings, &edits, options)
    }

    /// Loads the file at `path`, lets `change` write to the index, and saves it. Other updates and saves
    /// of that file, by any thread or process, wait their turn, so no change is lost. Loads never wait.
    ///
    /// If `change` fails, the file stays as it was. Saving to that file from within `change` is an error.
    /// Do not call this on rayon's threads: the update whose turn it is needs them.
    ///
    /// ```no_run
    /// # use warpwalk::{Index, LoadOptions};
    /// let removed = Index::update_file("index.warpwalk", &LoadOptions::new(), |index| index.remove(&[7, 9]))?;
    /// # Ok::<(), warpwalk::Error>(())
    /// ```
    pub fn update_file<T, E: From<Error>>(
        path: impl AsRef<Path>,
        options: &LoadOptions,
        change: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let _span = span!("update_file");
        let unwritable = |cause| format::unwritable(path.as_ref(), cause);
        let draft = Draft::begin(path.as_ref()).map_err(unwritable)?;
        let index = Self::load(draft.target(), options)?;
        let outcome = change(&index)?;
        let (settings, contents, edits) = index.to_host()?;
        let image = format::encode(&settings, &contents, &edits)?;
        draft.finish(|file| image.write_to(file)).map_err(unwritable)?;
        Ok(outcome)
    }
}
