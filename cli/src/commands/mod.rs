//! The subcommands, one to a file.

mod add;
mod bench;
mod build;
mod change;
mod compact;
mod completions;
mod condition;
mod doctor;
mod export;
mod files;
mod get;
mod import;
mod info;
mod knn_graph;
mod placement;
mod remove;
mod search;
mod search_args;
mod stress;
mod tune;
mod verify;

use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// Nearest-neighbour search on the GPU, or on the CPU where there is none.
#[derive(Parser)]
#[command(name = "warpwalk", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Index files of vectors, or a folder of them
    Build(build::Args),
    /// Find the nearest rows to each query
    Search(search::Args),
    /// Find the nearest rows to each row of an index
    KnnGraph(knn_graph::Args),
    /// Add rows to an index, or replace some
    Add(add::Args),
    /// Remove rows from an index
    Remove(remove::Args),
    /// Rebuild an index, erasing its removed rows
    Compact(compact::Args),
    /// Print rows of an index, as JSON Lines
    Get(get::Args),
    /// Fix an index's default effort at the least that gives your queries a recall
    Tune(tune::Args),
    /// Describe an index file, from its head alone
    Info(info::Args),
    /// Check all of an index file, and that a search can reach every row
    Verify(verify::Args),
    /// Read a cuVS CAGRA or hnswlib index, without a rebuild
    Import(import::Args),
    /// Write an index for hnswlib
    Export(export::Args),
    /// Time a build, then measure recall against throughput
    Bench(bench::Args),
    /// Say whether the GPU works, and if not, why and what to do
    Doctor(doctor::Args),
    /// Search from many threads at once, and check every answer
    Stress(stress::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Build(args) => build::run(&args, out),
            Self::Search(args) => search::run(&args, out),
            Self::KnnGraph(args) => knn_graph::run(&args, out),
            Self::Add(args) => add::run(&args, out),
            Self::Remove(args) => remove::run(&args, out),
            Self::Compact(args) => compact::run(&args, out),
            Self::Get(args) => get::run(&args, out),
            Self::Tune(args) => tune::run(&args, out),
            Self::Info(args) => info::run(&args, out),
            Self::Verify(args) => verify::run(&args, out),
            Self::Import(args) => import::run(&args, out),
            Self::Export(args) => export::run(&args, out),
            Self::Bench(args) => bench::run(&args, out),
            Self::Doctor(args) => doctor::run(&args, out),
            Self::Stress(args) => stress::run(&args, out),
            Self::Completions(args) => completions::run(&args, Cli::command(), out),
        }
    }
}
