//! `warpwalk import`: turns another library's index into an index file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use warpwalk::{ImportOptions, Index, Info, Metric};

use super::files;
use super::placement::{self, DeviceArg};
use crate::progress::Bar;

#[derive(clap::Args)]
pub struct Args {
    /// A FAISS index (Flat, HNSWFlat, HNSWCagra or IVFFlat), a cuVS CAGRA index with its rows, or an hnswlib index
    file: PathBuf,
    /// The index file to write
    index: PathBuf,
    /// l2, cosine or ip: what it was built for, which an hnswlib file does not say, nor a FAISS file of unit rows
    #[arg(long)]
    metric: Option<Metric>,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    files::check_index_target(&args.index, [&args.file])?;
    let bar = Bar::new("importing");
    let mut options = ImportOptions::new().device(args.device.device).progress(bar.reporter());
    if let Some(metric) = args.metric {
        options = options.metric(metric);
    }
    let index = Index::import(&args.file, &options)?;
    drop(bar);
    placement::save(&index, &args.index)?;
    let Info { len, dim, element, metric, .. } = index.info();
    Ok(writeln!(
        out,
        "{}: {len} x {dim} {element}, {metric}, from {}",
        args.index.display(),
        args.file.display()
    )?)
}
