//! `warpwalk get`: prints stored rows, as JSON Lines that `build` and `add` read.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::placement::PlacementArgs;
use crate::{output, readers};

/// Rows that are fetched at a time, to bound the memory beside the index.
const BATCH_ROWS: usize = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    /// A file with the ids to print, one a line [default: every id, rising]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    #[command(flatten)]
    placement: PlacementArgs,
}

#[derive(serde::Serialize)]
struct Line {
    id: u64,
    vector: Vec<f32>,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let wanted = args.ids.as_deref().map(readers::read_ids).transpose()?;
    let index = args.placement.load(&args.index)?;
    let mut absent = 0;
    let mut example = None;
    for ids in wanted.map_or_else(|| index.ids(), Ok)?.chunks(BATCH_ROWS) {
        for (&id, vector) in ids.iter().zip(index.get(ids)?) {
            match vector {
                Some(vector) => output::json_line(out, &Line { id, vector })?,
                None => {
                    absent += 1;
                    example.get_or_insert(id);
                }
            }
        }
    }
    out.flush()?;
    if let Some(id) = example {
        bail!("{} lacks {absent} of the ids, such as {id}", args.index.display());
    }
    Ok(())
}
