//! `warpwalk add`: adds rows to an index file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use warpwalk::Index;

use super::change::ChangeArgs;
use super::files::SourceArgs;
use crate::readers::IdChoice;

#[derive(clap::Args)]
pub struct Args {
    /// The index file to change
    index: PathBuf,
    /// The rows to add, in any format that `build` reads
    vectors: PathBuf,
    #[command(flatten)]
    source: SourceArgs,
    /// Let a row take the place of the one with its id, which is otherwise an error
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    // Read before the index's draft is made, which a lack of memory here would leave behind.
    let rows = args.source.read(&args.vectors, IdChoice::Usual)?;
    args.change.apply(&args.index, out, |index| {
        let before = index.info();
        let name = args.vectors.display();
        let rows = rows.settle(Some(before.dim))?;
        let ids =
            rows.ids.with_context(|| format!("the rows of {name} need ids: use --ids or --id-column"))?;
        let put = if args.replace { Index::upsert } else { Index::add };
        put(index, &ids, rows.matrix.vectors()?).with_context(|| format!("cannot add {name}"))?;
        let added = index.info().len - before.len;
        Ok(vec![("added", added), ("replaced", ids.len() - added)])
    })
}
