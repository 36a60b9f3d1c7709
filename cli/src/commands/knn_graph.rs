//! `warpwalk knn-graph`: finds the nearest rows to each row of an index.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::placement::PlacementArgs;
use super::search_args::SearchArgs;
use crate::writers::Answers;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    /// How many neighbours to find for each row, up to 16384
    #[arg(short, value_name = "N", default_value_t = 10)]
    k: usize,
    /// Make each row the first of the k in its own list, as UMAP expects
    #[arg(long)]
    include_self: bool,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    args.search.check_out(&[&args.index])?;
    let options = args.search.options(args.k, &args.index)?;
    let index = args.placement.load(&args.index)?;
    let started = Instant::now();
    let (queries, found) = &index.knn_graph(&options, args.include_self)?;
    args.search.deliver(&Answers { found, queries, by_radius: false }, started.elapsed(), out)
}
