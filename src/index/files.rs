//! Keeps an index: in a file, as bytes, or in a file that several processes change.

use std::path::Path;
use std::sync::Arc;

use super::handle::{Index, Info};
use super::known_files::Saved;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use super::store::Target;
use crate::format;
use crate::format::{Delta, Draft, Fingerprint, IndexFile, Source, Summary, Tail};
use crate::graph::{Settings, Slots};
use crate::types::{Advice, Error, ErrorKind, LoadOptions, Progress, Result, SaveOptions};
use crate::util::span;

impl Index {
    /// Opens a file written by [`save`](Self::save), on any back end. A cut or altered file is an error.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let _span = span!("load");
        let target = Target::open(options.device)?;
        Self::read(target, Source::open(path.as_ref())?, Some(path.as_ref()), options)
    }

    /// What [`info`](Self::info) would give after a [`load`](Self::load). It reads and checks only the file's head.
    pub fn info_of_file(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Info> {
        let path = path.as_ref();
        let Summary { settings, shape, columns, slots, removed } =
            in_live_pool(|| Summary::read(Source::open(path)?))?;
        let backend = Target::open(options.device)?.backend();
        Ok(Info::new(settings, shape.row_type, slots, removed, backend, columns.schema()))
    }

    /// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, &SaveOptions::new())
    }

    /// As [`save`](Self::save), for a caller who watches it.
    pub fn save_with(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()> {
        let _span = span!("save");
        let path = path.as_ref();
        self.rewrite(&begin_turn(path)?, path, &options.progress)
    }

    /// Makes the writes since this index loaded or saved `path` durable there, at the cost of those writes. After a
    /// failure or a crash, the file holds all of them or none.
    ///
    /// If anything else has changed the file since, this fails with [`Conflict`](ErrorKind::Conflict) and changes nothing.
    /// A new `path` gets a whole [`save`](Self::save). So does the file after a rebuild or a [`tune`](Self::tune), if it
    /// has format 1, and once its changes take a quarter as much as the rest.
    pub fn save_changes(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_changes_with(path, &SaveOptions::new())
    }

    /// As [`save_changes`](Self::save_changes), for a caller who watches it.
    pub fn save_changes_with(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()> {
        let _span = span!("save_changes");
        let path = path.as_ref();
        self.bring_up_to_date(&begin_turn(path)?, path, &options.progress)
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let _span = span!("to_bytes");
        self.with_slots(|settings, slots| format::to_bytes(&settings, slots))
    }

    /// As [`load`](Self::load), from the bytes of a file.
    pub fn from_bytes(bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let _span = span!("from_bytes");
        Self::read(Target::open(options.device)?, Source::Bytes(bytes), None, options)
    }

    /// Loads the file at `path`, lets `change` write to the index, and [saves its changes](Self::save_changes). Other updates and saves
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
        let draft = begin_turn(path)?;
        let mut index = Self::load(draft.target(), options)?;
        Arc::get_mut(&mut index.0).expect("it has no clone yet").placement = options.clone();
        let outcome = change(&index)?;
        index.bring_up_to_date(&draft, path, &options.progress)?;
        Ok(outcome)
    }

    fn read(target: Target, source: Source<'_>, path: Option<&Path>, options: &LoadOptions) -> Result<Self> {
        in_live_pool(|| {
            let file = IndexFile::open(source)?;
            let index = Self::place(target, &file, file.settings, options)?;
            // A back end may add entries of its own as it loads, so these are the file's.
            let saved =
                Saved { entries: file.entries(), ..saved(&index.pin(), file.settings, file.fingerprint()) };
            index.0.files.note(path, saved);
            Ok(index)
        })
    }

    fn rewrite(&self, draft: &Draft, name: &Path, progress: &Progress) -> Result<()> {
        let snapshot = self.pin();
        let settings = self.settings(&snapshot);
        let write = |file: &_| {
            in_live_pool(|| format::write(file, name, &settings, snapshot.store.slots(), progress.of("save")))
        };
        let fingerprint = draft.finish(name, write)?;
        self.0.files.note(Some(draft.target()), saved(&snapshot, settings, fingerprint));
        Ok(())
    }

    fn bring_up_to_date(&self, draft: &Draft, name: &Path, progress: &Progress) -> Result<()> {
        draft.check_turn(name)?;
        let (path, files) = (draft.target(), &self.0.files);
        let known = files.at(path);
        if !path.exists() {
            return if known.is_some() { Err(conflict(name)) } else { self.rewrite(draft, name, progress) };
        }
        let tail = match in_live_pool(|| Tail::open(path)) {
            Err(error) if error.kind() != ErrorKind::Io => return Err(conflict(name).noting(error)),
            tail => tail?,
        };
        let known = known.or_else(|| files.with(tail.fingerprint()));
        let known =
            known.filter(|known| known.fingerprint == tail.fingerprint()).ok_or_else(|| conflict(name))?;

        let snapshot = self.pin();
        let settings = self.settings(&snapshot);
        if snapshot.history.has(&known.moment) && settings.tuned == known.tuned {
            let entries = snapshot.store.slots().entries();
            let delta = Delta {
                catalog: snapshot.catalog(),
                row_type: self.0.row_type,
                touched: snapshot.history.touched.since(known.moment.version),
                written: snapshot.history.written.since(known.moment.version),
                entries: Some(&*entries).filter(|&entries| entries != known.entries),
                fetch: &|slots| self.fetch(&snapshot, slots),
                lists: &|slots| snapshot.store.lists(slots),
            };
            if let Some(fingerprint) = in_live_pool(|| tail.append(name, &delta, progress.of("save")))? {
                files.note(Some(path), saved(&snapshot, settings, fingerprint));
                return Ok(());
            }
        }
        drop(snapshot);
        self.rewrite(draft, name, progress)
    }
}

fn begin_turn(path: &Path) -> Result<Draft> {
    Draft::begin(path).map_err(|cause| format::unwritable(path, cause))
}

fn saved(snapshot: &Snapshot, settings: Settings, fingerprint: Fingerprint) -> Saved {
    Saved {
        fingerprint,
        moment: snapshot.history.now(),
        tuned: settings.tuned,
        entries: snapshot.store.slots().entries(),
    }
}

fn conflict(path: &Path) -> Error {
    let message = format!(
        "{} is not as this index last loaded or saved it: load it again, or overwrite it with save",
        path.display()
    );
    Error::new(ErrorKind::Conflict, Advice::FixCall, message)
}
