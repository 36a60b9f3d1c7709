//! `warpwalk build`: indexes files of vectors.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use warpwalk::{Builder, ElementType, Index, Info, Metric};

use super::files::{self, SourceArgs};
use super::placement::{self, PlacementArgs};
use crate::dataset::{Batch, Dataset};
use crate::progress::Bar;
use crate::readers::{self, IdChoice, Rows, Schema};

/// The values that are read at a time.
const BATCH_VALUES: usize = 8 << 20;

#[derive(clap::Args)]
#[command(override_usage = "warpwalk build [OPTIONS] <VECTORS>... <INDEX>")]
pub struct Args {
    /// Files or folders with the rows, read in name order (.npy, .npz, .parquet, .safetensors, .hdf5, .jsonl, .csv, .tsv, .vec, .fvecs, .fbin and the like), and last the index file to write
    // As two arguments, no option could stand between them.
    #[arg(required = true, value_name = "VECTORS... INDEX")]
    paths: Vec<PathBuf>,
    /// l2 (squared), cosine, ip (inner product, negated) or hamming (on packed bits) [default: l2, or an ann-benchmarks file's own]
    #[arg(long)]
    metric: Option<Metric>,
    #[command(flatten)]
    source: SourceArgs,
    /// Take row numbers, from 0, as the ids, as when there are no others
    #[arg(long, conflicts_with_all = ["ids", "id_column"])]
    row_numbers: bool,
    /// Store the rows as f32, f16 or bf16 (half the size), i8 or u8 [default: as they are]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<ElementType>,
    /// The most GPU memory that the build may hold, such as 20GB or 512MiB [default: what is free]
    #[arg(long, value_name = "SIZE", value_parser = |size: &str| parse_size::parse_size(size))]
    memory_budget: Option<u64>,
    /// Seeds the build's random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let Some((target, vectors @ [_, ..])) = args.paths.split_last() else {
        bail!("name the rows to index, and then the index file to write")
    };
    let unnamed = if args.row_numbers { IdChoice::Unwanted } else { IdChoice::Usual };
    let dataset = args.source.open(vectors, unnamed)?;
    files::check_index_target(target, args.source.ids.iter().chain(&dataset.files))?;
    let started = Instant::now();
    let index = build(args, vectors, dataset, target)?;
    let seconds = started.elapsed().as_secs_f64();
    placement::save(&index, target)?;

    let target = target.display();
    let Info { len, dim, element, metric, backend, .. } = index.info();
    Ok(writeln!(out, "{target}: {len} x {dim} {element}, {metric}, built on {backend} in {seconds:.2} s")?)
}

fn build(args: &Args, vectors: &[PathBuf], mut dataset: Dataset, target: &Path) -> Result<Index> {
    let mut next = dataset.next(BATCH_VALUES, None)?;
    let metric = match args.metric {
        Some(metric) => metric,
        None => readers::read_metric(&dataset.files[0])?.unwrap_or_default(),
    };
    let bar = Bar::new("reading");
    let options = args.placement.build_options(metric).seed(args.seed).temp_dir(placement::folder_of(target));
    let options = args.dtype.into_iter().fold(options, |options, element| options.element(element));
    let options =
        args.memory_budget.into_iter().fold(options, |options, bytes| options.memory_budget(bytes as usize));
    // The builder cannot tell how far the reading of several files is.
    let is_read = Arc::new(AtomicBool::new(false));
    let options = options.progress({
        let report = bar.reporter();
        let is_read = is_read.clone();
        move |share| {
            if is_read.load(Ordering::Relaxed) {
                report(share)
            }
        }
    });
    let mut builder = Builder::new(&options)?;
    builder.expect_rows(next.as_ref().and_then(|batch| batch.total).unwrap_or(0))?;
    let mut schema = Schema::new(&args.source.attributes, &[]);
    while let Some(Batch { rows, file, first_in_file, first, share, .. }) = next {
        let Rows { matrix, ids, attributes, .. } = rows.settle(None)?;
        let attributes =
            schema.convert(&attributes, first_in_file).with_context(|| readers::failure(&file))?;
        builder.add_with_attributes(ids.as_deref(), matrix.vectors()?, &attributes).with_context(|| {
            match first - first_in_file {
                0 => format!("cannot index {}", file.display()),
                start => format!("cannot index {}, which starts with row {start}", file.display()),
            }
        })?;
        bar.reporter()(share);
        next = dataset.next(BATCH_VALUES, Some(matrix))?;
    }
    is_read.store(true, Ordering::Relaxed);
    bar.begin("building");
    let names = Vec::from_iter(vectors.iter().take(3).map(|path| path.display().to_string()));
    let more = if vectors.len() > names.len() { " and the rest" } else { "" };
    builder.finish().with_context(|| format!("cannot index {}{more}", names.join(", ")))
}
