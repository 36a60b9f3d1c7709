//! `warpwalk build`: indexes a file of vectors.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use warpwalk::{BuildOptions, Index, Info, Vectors};

use super::{DeviceArg, MetricArg, RowsArg};
use crate::readers;

#[derive(clap::Args)]
pub struct Args {
    /// The rows to index: .npy, .fbin, .u8bin or .i8bin
    vectors: PathBuf,
    /// The index file to write
    index: PathBuf,
    #[command(flatten)]
    metric: MetricArg,
    /// The rows' ids, one a line [default: row numbers, from 0]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Seeds the build's random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    rows: RowsArg,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let target = args.index.display();
    check_target(args).with_context(|| format!("cannot write {target}"))?;
    let matrix = readers::read_vectors(&args.vectors)?;
    let rows = matrix.vectors()?;
    let ids = args.ids.as_ref().map(|path| readers::read_row_ids(path, rows.len())).transpose()?;

    let started = Instant::now();
    let index = build(args, ids.as_deref(), rows)
        .with_context(|| format!("cannot index {}", args.vectors.display()))?;
    let seconds = started.elapsed().as_secs_f64();
    // Saving from a GPU brings the rows back, so make room for them.
    drop(matrix);
    index.save(&args.index)?;

    let Info { len, dim, element, metric, backend, .. } = index.info();
    Ok(writeln!(out, "{target}: {len} x {dim} {element}, {metric}, built on {backend} in {seconds:.2} s")?)
}

/// Refuses a slip that would lose data, or that would show only after a long build.
fn check_target(Args { vectors, index, ids, .. }: &Args) -> Result<()> {
    ensure!(!index.is_dir(), "it is a directory");
    let absolute = std::path::absolute(index)?;
    ensure!(absolute.parent().is_some_and(|parent| parent.is_dir()), "its directory does not exist");
    for input in ids.iter().chain([vectors]).filter(|input| input.is_file() && index.is_file()) {
        ensure!(!same_file::is_same_file(input, index)?, "it is the input file {}", input.display());
    }
    ensure!(!readers::names_vectors(index), "it is named like a file of vectors: use .warpwalk");
    Ok(())
}

fn build(args: &Args, ids: Option<&[u64]>, rows: Vectors<'_>) -> Result<Index> {
    const STEPS: u64 = 1000;
    // indicatif draws only on a terminal, and clears the bar when it is dropped.
    let style = ProgressStyle::with_template("building {wide_bar} {percent:>3}% {elapsed}")?;
    let bar = ProgressBar::new(STEPS).with_style(style);
    let options = BuildOptions::new(args.metric.metric)
        .device(args.device.device)
        .rows_on_host(args.rows.rows_on_host)
        .seed(args.seed)
        .progress(move |share| bar.set_position((share * STEPS as f32) as u64));
    Ok(match ids {
        Some(ids) => Index::build_with_ids(ids, rows, &options)?,
        None => Index::build(rows, &options)?,
    })
}
