//! `warpwalk verify`: checks an index file, and that a search can reach every row.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use warpwalk::{Index, LoadOptions};

use super::placement::DeviceArg;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let index = Index::load(&args.index, &LoadOptions::new().device(args.device.device))?;
    let name = args.index.display();
    index.verify().with_context(|| format!("{name} fails its check"))?;
    Ok(writeln!(out, "{name}: sound, with {} reachable", output::count(index.info().len, "row", "rows"))?)
}
