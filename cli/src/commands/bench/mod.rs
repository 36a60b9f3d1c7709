//! `warpwalk bench`: times a build on a set, then measures recall against throughput.

mod batch;
mod report;
mod resident;
mod set;
mod sweep;
mod truth;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use warpwalk::{BuildOptions, Index};

use self::batch::Batch;
use self::report::Report;
use self::set::Set;
use self::truth::Truth;
use super::{DeviceArg, MetricArg};

/// Rows of the untimed first build, which starts the device and loads its kernels.
const WARM_UP_ROWS: usize = 50_000;

#[derive(clap::Args)]
pub struct Args {
    /// A folder with base.* and query.* (.npy, .fbin, .u8bin or .i8bin), and perhaps truth.ibin
    set_dir: PathBuf,
    #[command(flatten)]
    metric: MetricArg,
    /// How many neighbours to find for each query
    #[arg(short, value_name = "N", default_value_t = 10)]
    k: usize,
    /// The efforts to time [default: a sweep that closes in on recall 0.95 and 0.99]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    efforts: Vec<f32>,
    #[command(flatten)]
    device: DeviceArg,
    /// Print one JSON object a measurement
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let set = Set::read(&args.set_dir)?;
    let (index, seconds) =
        timed_build(args, &set).with_context(|| format!("cannot index {}", set.base_path.display()))?;
    let mut report = Report::new(out, args.json, &set.name, index.info(), args.k);
    report.build(seconds)?;

    let unanswered = || format!("cannot search for {}", set.queries_path.display());
    let truth = Truth::new(&set, &index, args.k)?;
    let mut batch = Batch::new(&index, &set.queries, &truth, args.k).with_context(unanswered)?;
    let mut measure = |effort| batch.measure(effort).with_context(unanswered);
    if args.efforts.is_empty() {
        return sweep::run(index.info().effort, measure, |point| report.batch(point));
    }
    args.efforts.iter().try_for_each(|&effort| report.batch(&measure(effort)?))
}

fn timed_build(args: &Args, set: &Set) -> Result<(Index, f64)> {
    let options = BuildOptions::new(args.metric.metric).device(args.device.device);
    Index::build(set.base.slice(0..WARM_UP_ROWS.min(set.base.rows / 4))?, &options)?;
    let started = Instant::now();
    let index = Index::build(set.base.vectors()?, &options)?;
    Ok((index, started.elapsed().as_secs_f64()))
}
