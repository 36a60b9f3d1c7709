//! Replaces a file atomically.

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

pub type Output = BufWriter<fs::File>;

/// Writes a file so that a failure, or a crash, leaves the old one whole.
pub fn replace(path: &Path, fill: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    let write = || {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let rights = fs::metadata(&target).map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let folder = target.parent().context("it has no directory")?;
        let draft = tempfile::Builder::new().prefix(".warpwalk-").permissions(rights).tempfile_in(folder)?;
        let mut output = BufWriter::new(draft.as_file().try_clone()?);
        fill(&mut output)?;
        output.flush()?;
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
