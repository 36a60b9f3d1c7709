//! Replaces a file so that a reader, or a crash, sees the old one or the new one whole, and so that
//! writers take turns.
//!
//! The new file is drafted under a name that depends only on its target, and the draft is the lock:
//!
//! 1. A writer has its turn once it has locked a draft that it made, and the name still leads to it.
//! 2. Only who holds the lock on the file under that name may rename or remove it.
//! 3. So a draft that another can lock has no writer at work, and is removed.

use std::cell::RefCell;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// A device and an inode.
type Identity = (u64, u64);

thread_local! {
    /// This thread's drafts, which it would wait for in vain.
    static HELD: RefCell<Vec<Identity>> = RefCell::default();
}

/// The sole right to replace a file. Dropping it leaves the file as it was.
pub(crate) struct Draft {
    file: File,
    identity: Identity,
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
        loop {
            match OpenOptions::new().write(true).create_new(true).mode(mode).open(&path) {
                Ok(file) => {
                    let identity = identity(&file.metadata()?);
                    if lock(&file, &path)? {
                        HELD.with_borrow_mut(|held| held.push(identity));
                        let draft = Self { file, identity, path, target };
                        return draft.inherit_rights().map(|()| draft);
                    }
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => wait_for(&path)?,
                Err(error) => return Err(error),
            }
        }
    }

    /// The file to be replaced, with links followed.
    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn finish(mut self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let directory = File::open(self.target.parent().ok_or(ErrorKind::InvalidFilename)?)?;
        fill(&mut self.file)?;
        self.file.sync_all()?;
        fs::rename(&self.path, &self.target)?;
        directory.sync_all()
    }

    fn inherit_rights(&self) -> io::Result<()> {
        let Some(old) = existing(&self.target)? else { return Ok(()) };
        // Only root may give a file away, and only a member to a group: otherwise it stays ours.
        let _ = fchown(&self.file, None, Some(old.gid()));
        let _ = fchown(&self.file, Some(old.uid()), None);
        self.file.set_permissions(old.permissions())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // If this fails, the next writer removes it.
        if leads_to(&self.path, self.identity) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing would not be enough if a child was forked meanwhile.
        let _ = self.file.unlock();
        HELD.with_borrow_mut(|held| held.retain(|&other| other != self.identity));
    }
}

/// Waits until the draft now at `path` is gone.
fn wait_for(path: &Path) -> io::Result<()> {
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
    let identity = identity(&file.metadata()?);
    if HELD.with_borrow(|held| held.contains(&identity)) {
        return Err(io::Error::other("this thread is inside update_file for it, which saves it at the end"));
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

fn identity(file: &Metadata) -> Identity {
    (file.dev(), file.ino())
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
