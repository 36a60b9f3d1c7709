//! `warpwalk export`: writes an index for another library to load.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use warpwalk::{Info, Metric};

use super::files;
use super::placement::PlacementArgs;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    /// The file to write
    file: PathBuf,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    placement: PlacementArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Format {
    /// In the format of FAISS's read_index
    #[arg(long)]
    faiss: bool,
    /// In the format of hnswlib's load_index
    #[arg(long)]
    hnswlib: bool,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    files::check_index_target(&args.file, [&args.index])?;
    let index = args.placement.load(&args.index)?;
    let Info { len, dim, metric, .. } = index.info();
    let reader = if args.format.faiss {
        index.export_faiss(&args.file)?;
        let note = if metric == Metric::Cosine { "; normalise its queries" } else { "" };
        format!("faiss.read_index{note}")
    } else {
        index.export_hnswlib(&args.file)?;
        format!("hnswlib.Index(space=\"{metric}\", dim={dim})")
    };
    Ok(writeln!(out, "{}: {len} x {dim} f32, for {reader}", args.file.display())?)
}
