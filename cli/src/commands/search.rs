//! `warpwalk search`: answers a file of queries.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use warpwalk::Plan;

use super::files::ColumnArg;
use super::placement::PlacementArgs;
use super::search_args::SearchArgs;
use crate::writers::Answers;
use crate::{memory, output};

const DEFAULT_K: usize = 10;
const DEFAULT_CAP: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    /// The queries, in any format that `build` reads
    queries: PathBuf,
    /// How many neighbours to find for each query, up to 16384 [default: 10, or at most 1000 within --radius]
    #[arg(short, value_name = "N")]
    k: Option<usize>,
    /// Find the rows within this distance (squared, under l2), up to -k of them; exact without --recall or --effort
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    radius: Option<f32>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    column: ColumnArg,
    /// Call each query by its id in this column, array or tensor [default: by its row number]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    args.search.check_out(&[&args.index, &args.queries])?;
    let k = args.k.unwrap_or(if args.radius.is_some() { DEFAULT_CAP } else { DEFAULT_K });
    let options = args.search.options(k, &args.index)?;
    let index = args.placement.load(&args.index)?;
    let rows = args.column.read_queries(&args.queries, args.id_column.as_deref())?;
    let rows = rows.settle(Some(index.info().dim))?;
    let vectors = rows.matrix.vectors()?;

    let started = Instant::now();
    let found = match args.radius {
        None => index.search(vectors, &options),
        Some(radius) if args.search.effort.is_none() => index.search_radius(vectors, radius, &options),
        Some(radius) => index.search_radius(vectors, radius, &options.plan(Plan::Graph)),
    };
    let took = started.elapsed();
    let found = &found.with_context(|| format!("cannot search for {}", args.queries.display()))?;

    let cut = (0..found.num_queries()).filter(|&query| found.is_cut_short(query)).count();
    if cut > 0 {
        let cut = output::count(cut, "answer was", "answers were");
        output::note(format_args!("warning: {cut} cut short at {k} hits: raise -k, or lower --radius"));
    }
    let row_numbers = || (0..found.num_queries() as u64).collect();
    let queries = &rows.ids.unwrap_or_else(|| memory::or_exit("cannot number the queries", row_numbers));
    args.search.deliver(&Answers { found, queries, by_radius: args.radius.is_some() }, took, out)
}
