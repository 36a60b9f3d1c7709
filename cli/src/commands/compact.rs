//! `warpwalk compact`: erases the removed rows from an index file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::change::ChangeArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The index file to change
    index: PathBuf,
    #[command(flatten)]
    change: ChangeArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    args.change.apply(&args.index, out, |index| {
        let erased = index.info().removed;
        index.compact()?;
        Ok(vec![("erased", erased)])
    })
}
