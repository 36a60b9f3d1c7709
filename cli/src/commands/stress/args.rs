//! The options of `warpwalk stress`.

use std::num::NonZeroUsize;

use crate::commands::placement::DeviceArg;

#[derive(clap::Args)]
pub struct Args {
    /// Rows in the index
    #[arg(long, value_name = "N", default_value = "100000")]
    pub rows: NonZeroUsize,
    /// Values in a row
    #[arg(long, value_name = "N", default_value = "16")]
    pub dim: NonZeroUsize,
    /// Threads that search at once
    #[arg(long, value_name = "N", default_value = "64")]
    pub threads: NonZeroUsize,
    /// Fresh indexes whose first searches race from every thread
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub cold_starts: usize,
    /// Calls on a warm index: half on pooled streams, half on the threads' own
    #[arg(long, value_name = "N", default_value = "1000000")]
    pub searches: NonZeroUsize,
    /// How long asynchronous callers with predicates search an index whose rows are replaced over and over
    #[arg(long, value_name = "N", default_value_t = 10.0)]
    pub live_seconds: f64,
    /// Queries in the largest call
    #[arg(long, value_name = "N", default_value = "5000")]
    pub max_batch: NonZeroUsize,
    /// Seeds the rows and the calls
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Do not check that GPU memory comes back, as other processes use the GPU too
    #[arg(long)]
    pub shared_gpu: bool,
    #[command(flatten)]
    pub device: DeviceArg,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}
