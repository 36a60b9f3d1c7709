//! More ways to keep an index than a save and a load: as bytes, and as a file that several processes change.

use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::format::{self, Draft};
use crate::index::Index;
use crate::options::LoadOptions;
use crate::trace::span;

impl Index {
    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let _span = span!("to_bytes");
        let (settings, contents, edits) = self.to_host()?;
        Ok(format::encode(&settings, &contents, &edits)?.to_vec())
    }

    /// As [`load`](Self::load), from the bytes of a file.
    pub fn from_bytes(bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let _span = span!("from_bytes");
        let gpu = crate::cuda::select(options.device)?;
        let (settings, contents, edits) = format::from_bytes(bytes)?;
        Self::place(gpu, Arc::new(contents), settings, &edits, options)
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
