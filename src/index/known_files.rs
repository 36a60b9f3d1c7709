//! The files that an index has loaded or saved, so that it can add to one what has changed since.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;

use super::history::Moment;
use crate::format::Fingerprint;

/// An index that saves under ever new names forgets the oldest.
const REMEMBERED: usize = 64;

/// What a file held.
pub(crate) struct Saved {
    pub fingerprint: Fingerprint,
    pub moment: Moment,
    pub tuned: Option<f32>,
    pub entries: Vec<u32>,
}

/// Oldest first. Entries of one path change only in that file's turn, so loom has nothing to model.
#[derive(Default)]
pub(crate) struct KnownFiles(ArcSwap<Vec<(Option<PathBuf>, Arc<Saved>)>>);

impl KnownFiles {
    /// Bytes have no `path`.
    pub fn note(&self, path: Option<&Path>, saved: Saved) {
        let new = (path.map(resolved), Arc::new(saved));
        self.0.rcu(|known| {
            let others = Vec::from_iter(known.iter().filter(|(path, _)| *path != new.0));
            let kept = others[others.len().saturating_sub(REMEMBERED - 1)..].iter().copied();
            Vec::from_iter(kept.chain([&new]).cloned())
        });
    }

    pub fn at(&self, path: &Path) -> Option<Arc<Saved>> {
        let path = Some(resolved(path));
        self.0.load().iter().find(|known| known.0 == path).map(|known| known.1.clone())
    }

    /// For a file that was moved or copied.
    pub fn with(&self, fingerprint: Fingerprint) -> Option<Arc<Saved>> {
        self.0
            .load()
            .iter()
            .rev()
            .find(|known| known.1.fingerprint == fingerprint)
            .map(|known| known.1.clone())
    }
}

/// One name for all that lead to a file, whether or not it is there.
fn resolved(path: &Path) -> PathBuf {
    let in_its_folder = |_| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().map_or_else(in_its_folder, Some).unwrap_or_else(|| path.to_owned())
}
