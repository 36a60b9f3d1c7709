//! `warpwalk build`: indexes a file of vectors.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use warpwalk::{Index, Info, Metric, Vectors};

use super::files::{self, SourceArgs};
use super::placement::PlacementArgs;
use crate::readers::{self, IdChoice, Rows};

#[derive(clap::Args)]
pub struct Args {
    /// The rows to index: .npy, .npz, .parquet, .safetensors, .hdf5, .jsonl, .csv, .tsv, .vec, .fvecs, .fbin and the like
    vectors: PathBuf,
    /// The index file to write
    index: PathBuf,
    /// l2 (squared), cosine or ip (inner product, negated) [default: l2, or an ann-benchmarks file's own]
    #[arg(long)]
    metric: Option<Metric>,
    #[command(flatten)]
    source: SourceArgs,
    /// Take row numbers, from 0, as the ids, as when there are no others
    #[arg(long, conflicts_with_all = ["ids", "id_column"])]
    row_numbers: bool,
    /// Seeds the build's random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let target = args.index.display();
    files::check_index_target(&args.index, args.source.ids.iter().chain([&args.vectors]))?;
    let unnamed = if args.row_numbers { IdChoice::Unwanted } else { IdChoice::Usual };
    let Rows { matrix, ids, .. } = args.source.read(&args.vectors, unnamed)?.settle(None)?;
    let metric = match args.metric {
        Some(metric) => metric,
        None => readers::read_metric(&args.vectors)?.unwrap_or_default(),
    };

    let started = Instant::now();
    let index = build(args, metric, ids.as_deref(), matrix.vectors()?)
        .with_context(|| format!("cannot index {}", args.vectors.display()))?;
    let seconds = started.elapsed().as_secs_f64();
    // Saving from a GPU brings the rows back, so make room for them.
    drop(matrix);
    index.save(&args.index)?;

    let Info { len, dim, element, metric, backend, .. } = index.info();
    Ok(writeln!(out, "{target}: {len} x {dim} {element}, {metric}, built on {backend} in {seconds:.2} s")?)
}

fn build(args: &Args, metric: Metric, ids: Option<&[u64]>, rows: Vectors<'_>) -> Result<Index> {
    const STEPS: u64 = 1000;
    // indicatif draws only on a terminal, and clears the bar when it is dropped.
    let style = ProgressStyle::with_template("building {wide_bar} {percent:>3}% {elapsed}")?;
    let bar = ProgressBar::new(STEPS).with_style(style);
    let options = args
        .placement
        .build_options(metric)
        .seed(args.seed)
        .progress(move |share| bar.set_position((share * STEPS as f32) as u64));
    Ok(match ids {
        Some(ids) => Index::build_with_ids(ids, rows, &options)?,
        None => Index::build(rows, &options)?,
    })
}
