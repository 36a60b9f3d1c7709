//! `warpwalk export`: writes an index for another library to load.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use warpwalk::Info;

use super::files;
use super::placement::PlacementArgs;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    /// The file to write
    file: PathBuf,
    /// In the format of hnswlib's load_index
    #[arg(long, required = true)]
    hnswlib: bool,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    files::check_index_target(&args.file, [&args.index])?;
    let index = args.placement.load(&args.index)?;
    index.export_hnswlib(&args.file)?;
    let name = args.file.display();
    let Info { len, dim, metric, .. } = index.info();
    Ok(writeln!(out, "{name}: {len} x {dim} f32, for hnswlib.Index(space=\"{metric}\", dim={dim})")?)
}
