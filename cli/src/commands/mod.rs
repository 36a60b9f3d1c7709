//! The subcommands, one to a file, and the options that they share.

mod bench;
mod build;
mod doctor;
mod info;
mod search;
mod stress;
mod tune;

use std::io::Write;

use anyhow::Result;
use warpwalk::{Device, Metric};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Index a file of vectors
    Build(build::Args),
    /// Find the nearest rows to each query
    Search(search::Args),
    /// Set an index's default effort to the least that reaches a recall
    Tune(tune::Args),
    /// Check an index file and describe it
    Info(info::Args),
    /// Time a build, then measure recall against throughput
    Bench(bench::Args),
    /// Say whether the GPU works, and if not, why and what to do
    Doctor(doctor::Args),
    /// Search from many threads at once, and check every answer
    Stress(stress::Args),
}

impl Command {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Build(args) => build::run(&args, out),
            Self::Search(args) => search::run(&args, out),
            Self::Tune(args) => tune::run(&args, out),
            Self::Info(args) => info::run(&args, out),
            Self::Bench(args) => bench::run(&args, out),
            Self::Doctor(args) => doctor::run(&args, out),
            Self::Stress(args) => stress::run(&args, out),
        }
    }
}

#[derive(clap::Args)]
struct DeviceArg {
    /// auto, cpu or cuda:N; auto takes the CPU only where there is no GPU
    #[arg(long, default_value_t)]
    device: Device,
}

#[derive(clap::Args)]
struct RowsArg {
    /// Keep the full rows in host memory: far less GPU memory, and slower
    #[arg(long)]
    rows_on_host: bool,
}

#[derive(clap::Args)]
struct MetricArg {
    /// l2 (squared), cosine or ip (inner product, negated)
    #[arg(long, default_value_t)]
    metric: Metric,
}
