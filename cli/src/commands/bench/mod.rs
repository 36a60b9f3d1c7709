//! `warpwalk bench`: times a build on a set, then measures searches.

mod batch;
mod build;
mod calls;
mod filters;
mod modes;
mod report;
mod resident;
mod scale;
mod set;
mod sweep;
mod truth;
mod writes;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use warpwalk::BuildOptions;

use self::modes::{Bench, Mode};
use self::report::Report;
use self::set::Set;
use self::truth::Truth;
use super::{DeviceArg, MetricArg, RowsArg};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A folder with base.* and query.* (.npy, .fbin, .u8bin or .i8bin), and perhaps truth.ibin
    #[arg(required_unless_present = "scale")]
    set_dir: Option<PathBuf>,
    /// What to measure, all on one build
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', default_value = "batch")]
    modes: Vec<Mode>,
    /// In place of a set: build on each of these numbers of synthetic rows (128 x f32)
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["set_dir", "modes", "efforts"])]
    scale: Vec<u32>,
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
    #[command(flatten)]
    rows: RowsArg,
    /// Print one JSON object a measurement
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let options =
        BuildOptions::new(args.metric.metric).device(args.device.device).rows_on_host(args.rows.rows_on_host);
    let Some(folder) = &args.set_dir else {
        return scale::run(args, &options, out);
    };
    let set = Set::read(folder)?;
    let built = build::timed(set.base.rows, |count| set.base.slice(0..count), &options)
        .with_context(|| format!("cannot index {}", set.base_path.display()))?;
    let info = built.index.info();
    let guesses = [info.effort; 2];
    let mut report = Report::new(out, args.json, &set.name, info, args.k);
    report.build(built.seconds)?;

    let truth = &Truth::new(&set, &built.index, args.k)?;
    let mut bench =
        Bench { set: &set, built: &built, truth, k: args.k, efforts: &args.efforts, report, guesses };
    // One mode's failure does not cost the others their results. The last failure ends the command.
    let mut failure = None;
    for &mode in &args.modes {
        let outcome =
            bench.run(mode).with_context(|| format!("cannot search for {}", set.queries_path.display()));
        if let Some(earlier) = outcome.err().and_then(|error| failure.replace(error)) {
            output::note(format_args!("error: {earlier:#}"));
        }
    }
    failure.map_or(Ok(()), Err)
}
