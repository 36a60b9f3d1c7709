//! Neighbours, as a table, as JSON or in a file.

mod answers;
mod atomic;
mod npz;
mod parquet;
mod text;

use std::path::Path;

use anyhow::{Context, Result};

pub use self::answers::Answers;
use self::atomic::Output;
pub use self::atomic::replace;
pub use self::text::{write_json, write_table};
use crate::readers::has_suffix;

type Writer = fn(&Answers, &mut Output) -> Result<()>;

/// The writer of the format that the suffix names.
pub fn writer_for(path: &Path) -> Result<Writer> {
    let formats: [(&str, Writer); 3] =
        [("npz", npz::write), ("csv", text::write_csv), ("parquet", parquet::write)];
    let format = formats.into_iter().find(|(suffix, _)| has_suffix(path, suffix));
    Ok(format.with_context(|| format!("{} must end in .npz, .csv or .parquet", path.display()))?.1)
}
