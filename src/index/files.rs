//! Keeps an index: in a file, as bytes, or in a file that several processes change.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::handle::{Index, Info};
use super::pools::in_live_pool;
use super::store::Target;
use crate::format;
use crate::format::{Draft, IndexFile, Source, Summary};
use crate::types::{Error, LoadOptions, Progress, Result, SaveOptions};
use crate::util::span;

impl Index {
    /// Opens a file written by [`save`](Self::save), on any back end. A cut or altered file is an error.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let _span = span!("load");
        let target = Target::open(options.device)?;
        Self::read(target, Source::open(path.as_ref())?, options)
    }

    /// What [`info`](Self::info) would give after a [`load`](Self::load). It reads and checks only the file's head.
    pub fn info_of_file(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Info> {
        let path = path.as_ref();
        let Summary { settings, shape, removed } = in_live_pool(|| Summary::read(Source::open(path)?))?;
        Ok(Info::new(settings, shape.row_type, shape.len, removed, Target::open(options.device)?.backend()))
    }

    /// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, &SaveOptions::new())
    }

    /// As [`save`](Self::save), for a caller who watches it.
    pub fn save_with(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()> {
        let _span = span!("save");
        let path = path.as_ref();
        format::replace(path, |file| self.write_to(file, path, &options.progress))
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let _span = span!("to_bytes");
        self.with_slots(|settings, slots, edits| format::to_bytes(&settings, slots, edits))
    }

    /// As [`load`](Self::load), from the bytes of a file.
    pub fn from_bytes(bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let _span = span!("from_bytes");
        Self::read(Target::open(options.device)?, Source::Bytes(bytes), options)
    }

    /// Loads the file at `path`, lets `change` write to the index, and saves it. Other updates and saves
    /// of that file, by any thread or process, wait their turn, so no change is lost. Loads never wait.
    ///
    /// If `change` fails, the file stays as it was. Saving to that file from within `change` is an error,
    /// also in a child that `change` forks.
    /// The options' [`progress`](LoadOptions::progress) watches the load, each write that links rows, and
    /// the save, each from 0 to 1.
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
        let path = path.as_ref();
        let draft = Draft::begin(path).map_err(|cause| format::unwritable(path, cause))?;
        let mut index = Self::load(draft.target(), options)?;
        Arc::get_mut(&mut index.0).expect("it has no clone yet").placement = options.clone();
        let outcome = change(&index)?;
        draft.finish(path, |file| index.write_to(file, path, &options.progress))?;
        Ok(outcome)
    }

    fn read(target: Target, source: Source<'_>, options: &LoadOptions) -> Result<Self> {
        in_live_pool(|| {
            let file = IndexFile::open(source)?;
            Self::place(target, &file, file.settings, &file.edits, options)
        })
    }

    fn write_to(&self, file: &File, name: &Path, progress: &Progress) -> Result<()> {
        self.with_slots(|settings, slots, edits| {
            format::write(file, name, &settings, slots, edits, progress.of("save"))
        })
    }
}
