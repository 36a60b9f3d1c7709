//! `warpwalk tune`: sets an index's default effort for a wanted recall.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use warpwalk::Tuning;

use super::files::ColumnArg;
use super::placement::PlacementArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`; it is saved with the effort found
    index: PathBuf,
    /// Queries like your real ones, in any format that `build` reads
    queries: PathBuf,
    /// The share of the true neighbours to find: above 0, and at most 1
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    recall: f64,
    /// How many neighbours each search will ask for
    #[arg(short, value_name = "N", default_value_t = 10)]
    k: usize,
    #[command(flatten)]
    column: ColumnArg,
    #[command(flatten)]
    placement: PlacementArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Report {
    effort: f32,
    recall: f64,
    k: usize,
    plan: String,
    backend: String,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    // Read before the index's draft is made, which a lack of memory here would leave behind.
    let queries = args.column.read_queries(&args.queries, None)?;
    let (tuning, backend) = args.placement.update(&args.index, |index| {
        let queries = queries.settle(Some(index.info().dim))?.matrix;
        let tuning = index.tune(queries.vectors()?, args.k, args.recall);
        let tuning = tuning.with_context(|| format!("cannot tune on {}", args.queries.display()))?;
        Ok((tuning, index.info().backend))
    })?;
    let Tuning { effort, recall, plan, .. } = tuning;

    let target = args.index.display();
    let k = args.k;
    let backend = backend.to_string();
    if args.json {
        return Ok(output::json_line(out, &Report { effort, recall, k, plan: plan.to_string(), backend })?);
    }
    Ok(writeln!(out, "{target}: effort {effort} gives recall@{k} of {recall:.4} on {backend}, {plan} plan")?)
}
