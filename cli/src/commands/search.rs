//! `warpwalk search`: answers a file of queries.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use warpwalk::{Index, LoadOptions, Neighbors, Plan, SearchOptions};

use super::{DeviceArg, RowsArg};
use crate::{output, readers};

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    /// The queries: .npy, .fbin, .u8bin or .i8bin
    queries: PathBuf,
    /// How many neighbours to find for each query
    #[arg(short, value_name = "N", default_value_t = 10)]
    k: usize,
    /// More finds more of the true neighbours, and takes longer [default: the index's own]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    effort: Option<f32>,
    /// Scan every row, and miss no neighbour
    #[arg(long, conflicts_with = "effort")]
    exact: bool,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    rows: RowsArg,
    /// Print one JSON object a query
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Answer<'a> {
    query: usize,
    ids: &'a [u64],
    distances: &'a [f32],
    backend: &'a str,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let mut options = SearchOptions::new(args.k);
    if let Some(effort) = args.effort {
        options = options.effort(effort);
    }
    if args.exact {
        options = options.plan(Plan::Exact);
    }
    let queries = readers::read_vectors(&args.queries)?;
    let placement = LoadOptions::new().device(args.device.device).rows_on_host(args.rows.rows_on_host);
    let index = Index::load(&args.index, &placement)?;

    let started = Instant::now();
    let found = index
        .search(queries.vectors()?, &options)
        .with_context(|| format!("cannot search for {}", args.queries.display()))?;
    let milliseconds = started.elapsed().as_secs_f64() * 1e3;
    if args.json {
        return Ok(write_json(&found, out)?);
    }
    write_table(&found, out)?;
    let (count, backend, plan) = (found.num_queries(), found.backend(), found.plan());
    let noun = if count == 1 { "query" } else { "queries" };
    output::note(format_args!("{count} {noun} on {backend}, {plan} plan, in {milliseconds:.1} ms"));
    Ok(())
}

fn write_json(found: &Neighbors, out: &mut dyn Write) -> io::Result<()> {
    let backend = &found.backend().to_string();
    (0..found.num_queries()).try_for_each(|query| {
        let (ids, distances) = (found.ids(query), found.distances(query));
        output::json_line(out, &Answer { query, ids, distances, backend })
    })
}

fn write_table(found: &Neighbors, out: &mut dyn Write) -> io::Result<()> {
    let queries = 0..found.num_queries();
    let largest_id = queries.clone().flat_map(|query| found.ids(query)).max().unwrap_or(&0);
    let id_width = largest_id.to_string().len().max("id".len());
    let query_width = queries.end.to_string().len().max("query".len());
    writeln!(out, "{:>query_width$}   rank  {:>id_width$}  distance", "query", "id")?;
    for query in queries {
        for (rank, (id, distance)) in (1..).zip(found.ids(query).iter().zip(found.distances(query))) {
            // Debug, unlike Display, gives very small and very large numbers an exponent.
            writeln!(out, "{query:>query_width$}  {rank:>5}  {id:>id_width$}  {distance:?}")?;
        }
    }
    out.flush()
}
