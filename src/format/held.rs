//! The locks on drafts that this process holds.
//!
//! A forked child would share each one, and keep it after its parent's death. So the child lets go at once.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use arc_swap::ArcSwapOption;

use crate::util::ChildHook;

/// A device and an inode.
pub(super) type Identity = (u64, u64);

pub(super) fn identity(file: &std::fs::Metadata) -> Identity {
    (file.dev(), file.ino())
}

struct Entry {
    locked: RawFd,
    /// Takes the place of `locked` in a child. It shares no lock, but keeps the inode's number from other files.
    stand_in: File,
    identity: Identity,
    thread: ThreadId,
    inherited: AtomicBool,
}

static ENTRIES: ArcSwapOption<Vec<Arc<Entry>>> = ArcSwapOption::const_empty();
static HOOK: ChildHook = ChildHook::new(let_go);

extern "C" fn let_go() {
    for entry in ENTRIES.load().iter().flat_map(|entries| entries.iter()) {
        // Only once: the child may close the descriptor, and have another file under its number when it forks.
        if !entry.inherited.swap(true, Ordering::Relaxed) {
            // SAFETY: an entry is listed only while its file is open, and that file is left with a valid descriptor.
            unsafe { libc::dup3(entry.stand_in.as_raw_fd(), entry.locked, libc::O_CLOEXEC) };
        }
    }
}

/// Whether this thread holds the lock on that file, or did when it was forked. It would then wait for itself.
pub(super) fn is_this_threads(file: Identity) -> bool {
    let is_ours = |entry: &Arc<Entry>| entry.identity == file && entry.thread == thread::current().id();
    ENTRIES.load().as_ref().is_some_and(|entries| entries.iter().any(is_ours))
}

/// A file that is about to be locked.
pub(super) struct Held {
    pub file: File,
    entry: Arc<Entry>,
}

impl Held {
    /// `path` led to `file` a moment ago.
    pub fn new(file: File, path: &Path) -> io::Result<Self> {
        HOOK.install();
        let entry = Arc::new(Entry {
            locked: file.as_raw_fd(),
            stand_in: OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(path)?,
            identity: identity(&file.metadata()?),
            thread: thread::current().id(),
            inherited: AtomicBool::new(false),
        });
        change_entries(|entries| entries.push(entry.clone()));
        Ok(Self { file, entry })
    }

    pub fn identity(&self) -> Identity {
        self.entry.identity
    }

    /// Whether this is a child, which has let go.
    pub fn is_inherited(&self) -> bool {
        self.entry.inherited.load(Ordering::Relaxed)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Closing would not be enough if a child shares the file until its `exec`.
        let _ = self.file.unlock();
        change_entries(|entries| entries.retain(|entry| !Arc::ptr_eq(entry, &self.entry)));
    }
}

fn change_entries(change: impl Fn(&mut Vec<Arc<Entry>>)) {
    ENTRIES.rcu(|old| {
        let mut new = old.as_deref().cloned().unwrap_or_default();
        change(&mut new);
        Some(Arc::new(new))
    });
}
