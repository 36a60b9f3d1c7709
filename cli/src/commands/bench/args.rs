//! The options of `warpwalk bench`.

use std::path::PathBuf;

use warpwalk::Metric;

use super::modes::Mode;
use crate::commands::placement::PlacementArgs;

#[derive(clap::Args)]
pub struct Args {
    /// An ann-benchmarks file, or a folder with base.*, query.* and perhaps truth.ibin or truth.ivecs
    #[arg(required_unless_present = "scale")]
    pub set: Option<PathBuf>,
    /// What to measure, all on one build
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', default_value = "batch")]
    pub modes: Vec<Mode>,
    /// In place of a set: build on each of these numbers of synthetic rows (128 x f32)
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["set", "modes", "efforts", "plot"])]
    pub scale: Vec<u32>,
    /// l2 (squared), cosine, ip (inner product, negated) or hamming (on packed bits) [default: l2, or an ann-benchmarks file's own]
    #[arg(long)]
    pub metric: Option<Metric>,
    /// How many neighbours to find for each query
    #[arg(short, value_name = "N", default_value_t = 10)]
    pub k: usize,
    /// The efforts to time [default: a sweep that closes in on recall 0.95 and 0.99]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    pub efforts: Vec<f32>,
    #[command(flatten)]
    pub placement: PlacementArgs,
    /// Draw the batch mode's throughput against its recall
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Print one JSON object a measurement
    #[arg(long)]
    pub json: bool,
}
