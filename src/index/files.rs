//! Keeps an index: in a file, as bytes, or in a file that several processes change.

use std::path::Path;
use std::sync::Arc;

use super::handle::Index;
use super::pools::in_live_pool;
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
        let path = path.as_ref();
        let (settings, contents, edits) = in_live_pool(|| format::read(path))?;
        Self::place(target, Arc::new(contents), settings, &edits, options)
    }

    /// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("save");
        let (settings, contents, edits) = self.to_host()?;
        let image = in_live_pool(|| format::encode(&settings, &contents, &edits))?;
        format::replace(path.as_ref(), |file| image.write_to(file))
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let _span = span!("to_bytes");
        let (settings, contents, edits) = self.to_host()?;
        in_live_pool(|| format::encode(&settings, &contents, &edits))?.to_vec()
    }

    /// As [`load`](Self::load), from the bytes of a file.
    pub fn from_bytes(bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let _span = span!("from_bytes");
        let target = Target::open(options.device)?;
        let (settings, contents, edits) = in_live_pool(|| format::from_bytes(bytes))?;
        Self::place(target, Arc::new(contents), settings, &edits, options)
    }

    /// Loads the file at `path`, lets `change` write to the index, and saves it. Other updates and saves
    /// of that file, by any thread or process, wait their turn, so no change is lost. Loads never wait.
    ///
    /// If `change` fails, the file stays as it was. Saving to that file from within `change` is an error,
    /// also in a child that `change` forks.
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
        let image = in_live_pool(|| format::encode(&settings, &contents, &edits))?;
        draft.finish(|file| image.write_to(file)).map_err(unwritable)?;
        Ok(outcome)
    }
}
