//! `warpwalk remove`: removes rows from an index file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::change::ChangeArgs;
use crate::readers;

#[derive(clap::Args)]
pub struct Args {
    /// The index file to change
    index: PathBuf,
    /// A file with the ids to remove, one a line; those that the index lacks are only counted
    #[arg(long, value_name = "FILE")]
    ids: PathBuf,
    #[command(flatten)]
    change: ChangeArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let mut ids = readers::read_ids(&args.ids)?;
    ids.sort_unstable();
    ids.dedup();
    args.change.apply(&args.index, out, |index| {
        let removed = index.remove(&ids)?;
        Ok(vec![("removed", removed), ("absent", ids.len() - removed)])
    })
}
