//! `warpwalk get`: prints stored rows, as JSON Lines that `build` and `add` read.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value};
use warpwalk::{AttributeValue, Row};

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
    #[serde(flatten)]
    attributes: Map<String, Value>,
}

impl Line {
    fn new(id: u64, row: Row) -> Self {
        let field = |(name, value): (String, AttributeValue)| {
            let name = if ["id", "vector"].contains(&&*name) { format!("attribute {name}") } else { name };
            match value {
                AttributeValue::Integer(number) => (name, number.into()),
                AttributeValue::Float(number) if number.is_finite() => (name, number.into()),
                AttributeValue::String(text) => (name, text.into()),
                AttributeValue::Tags(tags) => (name, tags.into()),
                other => (name, other.to_string().into()),
            }
        };
        Self { id, vector: row.vector, attributes: row.attributes.into_iter().map(field).collect() }
    }
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let wanted = args.ids.as_deref().map(readers::read_ids).transpose()?;
    let index = args.placement.load(&args.index)?;
    let mut absent = 0;
    let mut example = None;
    for ids in wanted.map_or_else(|| index.ids(), Ok)?.chunks(BATCH_ROWS) {
        for (&id, row) in ids.iter().zip(index.get_with_attributes(ids)?) {
            match row {
                Some(row) => output::json_line(out, &Line::new(id, row))?,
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
