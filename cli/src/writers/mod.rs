//! Neighbours, as a table, as JSON or in a file.

mod npz;
mod parquet;
mod text;

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use warpwalk::Neighbors;

pub use self::text::{write_json, write_table};
use crate::readers::has_suffix;

pub struct Answers<'a> {
    pub found: &'a Neighbors,
    /// What each query is called: its id, or else its row number.
    pub queries: &'a [u64],
    /// Whether an answer may be cut short, so that each must say.
    pub by_radius: bool,
}

struct Hit {
    query: u64,
    rank: u32,
    id: u64,
    distance: f32,
    cut_short: bool,
}

impl Answers<'_> {
    fn hits(&self) -> impl Iterator<Item = Hit> {
        self.queries.iter().enumerate().flat_map(|(at, &query)| {
            let cut_short = self.found.is_cut_short(at);
            let hits = (1..).zip(self.found.ids(at).iter().zip(self.found.distances(at)));
            hits.map(move |(rank, (&id, &distance))| Hit { query, rank, id, distance, cut_short })
        })
    }
}

pub type Output = BufWriter<fs::File>;

type Writer = fn(&Answers, &mut Output) -> Result<()>;

/// The writer of the format that the suffix names.
pub fn writer_for(path: &Path) -> Result<Writer> {
    let formats: [(&str, Writer); 3] =
        [("npz", npz::write), ("csv", text::write_csv), ("parquet", parquet::write)];
    let format = formats.into_iter().find(|(suffix, _)| has_suffix(path, suffix));
    Ok(format.with_context(|| format!("{} must end in .npz, .csv or .parquet", path.display()))?.1)
}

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
