//! `warpwalk verify`: checks an index file, and that a search can reach every row.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::placement::PlacementArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let index = args.placement.load(&args.index)?;
    let name = args.index.display();
    index.verify().with_context(|| format!("{name} fails its check"))?;
    Ok(writeln!(out, "{name}: sound, with {} reachable", output::count(index.info().len, "row", "rows"))?)
}
