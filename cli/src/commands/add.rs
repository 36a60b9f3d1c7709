//! `warpwalk add`: adds rows to an index file.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use warpwalk::Index;

use super::change::ChangeArgs;
use super::files::SourceArgs;
use crate::dataset::Batch;
use crate::readers::{IdChoice, Rows, Schema, failure};

/// The values in one write. A large write costs less for each row.
const BATCH_VALUES: usize = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The index file to change
    index: PathBuf,
    /// Files or folders with the rows to add, as for `build`
    #[arg(required = true)]
    vectors: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
    /// Let a row take the place of the one with its id, which is otherwise an error
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let mut dataset = args.source.open(&args.vectors, IdChoice::Usual)?;
    // Read before the index's draft is made, which a lack of memory here would leave behind.
    let mut next = dataset.next(BATCH_VALUES, None)?;
    args.change.apply(&args.index, out, |index| {
        let before = index.info();
        let put = if args.replace { Index::upsert_with_attributes } else { Index::add_with_attributes };
        let mut schema = Schema::new(&args.source.attributes, &before.attributes);
        let mut given = HashSet::new();
        while let Some(Batch { rows, file, first_in_file, .. }) = next {
            let name = file.display();
            let Rows { matrix, ids, attributes, .. } = rows.settle(Some(before.dim))?;
            let attributes = schema.convert(&attributes, first_in_file).with_context(|| failure(&file))?;
            let ids =
                ids.with_context(|| format!("the rows of {name} need ids: use --ids or --id-column"))?;
            if let Some(row) = ids.iter().position(|id| given.contains(id)) {
                bail!(
                    "cannot add {name}: row {} has id {}, as an earlier row has",
                    first_in_file + row,
                    ids[row]
                );
            }
            put(index, &ids, matrix.vectors()?, &attributes).with_context(|| match first_in_file {
                0 if args.source.attributes.len() < before.attributes.len() => {
                    format!("cannot add {name}, with only the columns in --attributes")
                }
                0 => format!("cannot add {name}"),
                _ => format!("cannot add {name}, counting from its row {first_in_file}"),
            })?;
            given.try_reserve(ids.len())?;
            given.extend(ids);
            next = dataset.next(BATCH_VALUES, Some(matrix))?;
        }
        let added = index.info().len - before.len;
        Ok(vec![("added", added), ("replaced", given.len() - added)])
    })
}
