//! Replaces a file so that a reader, or a crash, sees the old one or the new one whole, and so that
//! writers take turns.
//!
//! The new file is drafted under a name that depends only on its target, and the draft is the lock:
//!
//! 1. A writer has its turn once it has locked a draft that it made, and the name still leads to it.
//! 2. Only who holds the lock on the file under that name may rename or remove it.
//! 3. So a draft that another can lock has no writer at work, and is removed.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use super::held::{Held, Identity, identity, is_this_threads};
use crate::types::{Error, Result};

/// Replaces the file at `path` in one step, or leaves it as it was.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    Draft::begin(path).map_err(|cause| unwritable(path, cause))?.finish(path, fill)
}

#[track_caller]
pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("write {}", path.display()), cause)
}

/// The sole right to change a file. Dropping it leaves the file as it was.
pub(crate) struct Draft {
    held: Held,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// Waits until no other thread or process is replacing `target`.
    pub fn begin(target: &Path) -> io::Result<Self> {
        // A new file gets what the umask allows. A replacement is private until it has the old one's rights.
        let mode = if existing(target)?.is_some() { 0o600 } else { 0o666 };
        let target = follow_links(std::path::absolute(target)?);
        // The target's own name may be as long as a name can be.
        let name = crc32fast::hash(target.file_name().ok_or(ErrorKind::InvalidFilename)?.as_bytes());
        let path = target.with_file_name(format!(".warpwalk-{name:08x}"));
        let mut has_waited = false;
        loop {
            match OpenOptions::new().write(true).create_new(true).mode(mode).open(&path) {
                Ok(file) => {
                    if let Some(held) = lock_own(file, &path)? {
                        let draft = Self { held, path, target };
                        return draft.inherit_rights().map(|()| draft);
                    }
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => wait_for(&path, || {
                    if !std::mem::replace(&mut has_waited, true) {
                        tracing::warn!("waiting for another writer of {}", target.display());
                    }
                })?,
                Err(error) => return Err(error),
            }
        }
    }

    /// The file to be replaced, with links followed.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Fails unless this process may change the file, which errors call `name`.
    pub fn check_turn(&self, name: &Path) -> Result<()> {
        if self.held.is_inherited() {
            let cause = "this process was forked inside update_file, so only its parent may save";
            return Err(unwritable(name, io::Error::other(cause)));
        }
        Ok(())
    }

    /// Errors call the file `name`.
    pub fn finish<T>(&self, name: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        self.check_turn(name)?;
        let outcome = fill(&self.held.file)?;
        self.commit().map(|()| outcome).map_err(|cause| unwritable(name, cause))
    }

    fn commit(&self) -> io::Result<()> {
        self.held.file.sync_all()?;
        fs::rename(&self.path, &self.target)?;
        sync_directory(self.target.parent().ok_or(ErrorKind::InvalidFilename)?)
    }

    fn inherit_rights(&self) -> io::Result<()> {
        let Some(old) = existing(&self.target)? else { return Ok(()) };
        // Only root may give a file away, and only a member to a group: otherwise it stays ours.
        let _ = fchown(&self.held.file, None, Some(old.gid()));
        let _ = fchown(&self.held.file, Some(old.uid()), None);
        self.held.file.set_permissions(old.permissions())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.held.is_inherited() {
            discard(&self.path, self.held.identity());
        }
    }
}

/// If this fails, the next writer removes the draft.
fn discard(path: &Path, draft: Identity) {
    if leads_to(path, draft) {
        let _ = fs::remove_file(path);
    }
}

/// Locks a new draft, unless another writer has removed it first.
fn lock_own(file: File, path: &Path) -> io::Result<Option<Held>> {
    let draft = identity(&file.metadata()?);
    // While it is open, no other writer's draft can get its inode, and so be taken for it.
    let _open = file.try_clone().inspect_err(|_| discard(path, draft))?;
    let locked = Held::new(file, path).and_then(|held| Ok(lock(&held.file, path)?.then_some(held)));
    locked.or_else(|error| {
        let was_there = leads_to(path, draft);
        discard(path, draft);
        if was_there { Err(error) } else { Ok(None) }
    })
}

/// Makes a rename outlast a crash, where the directory allows that.
fn sync_directory(directory: &Path) -> io::Result<()> {
    let Err(cause) = File::open(directory).and_then(|directory| directory.sync_all()) else { return Ok(()) };
    // It may be one that we cannot read, or on a file system that syncs no directories.
    if matches!(
        cause.raw_os_error(),
        Some(libc::EACCES | libc::EBADF | libc::EINVAL | libc::ENOSYS | libc::ENOTSUP)
    ) {
        return Ok(());
    }
    Err(io::Error::new(cause.kind(), format!("it is replaced, but that may not outlast a crash: {cause}")))
}

/// Waits until the draft now at `path` is gone. It calls `waiting` first if a writer is at work on it.
fn wait_for(path: &Path, waiting: impl FnOnce()) -> io::Result<()> {
    let in_the_way = |cause: io::Error| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()));
    // NFS locks only a file that is open for writing. Other file systems also lock a read-only draft.
    let open = |write| {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        OpenOptions::new().read(true).write(write).custom_flags(flags).open(path)
    };
    let file = match open(true).or_else(|_| open(false)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(in_the_way)?,
    };
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        if is_this_threads(identity(&file.metadata()?)) {
            return Err(io::Error::other(
                "this thread is inside update_file for it, which saves it at the end",
            ));
        }
        waiting();
    }
    let removed = if lock(&file, path)? { fs::remove_file(path).map_err(in_the_way) } else { Ok(()) };
    file.unlock().and(removed)
}

/// Waits for the lock on `file`, and says whether `path` still leads to it.
fn lock(file: &File, path: &Path) -> io::Result<bool> {
    while let Err(error) = file.lock() {
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(leads_to(path, identity(&file.metadata()?)))
}

fn leads_to(path: &Path, file: Identity) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| identity(&found) == file)
}

fn existing(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(old) if old.is_file() => Ok(Some(old)),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(mut path: PathBuf) -> PathBuf {
    // `metadata` has already refused a loop of links.
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    path
}
