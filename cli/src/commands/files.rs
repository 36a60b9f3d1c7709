//! Options and checks for the files that commands read and write.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::dataset::Dataset;
use crate::readers::{self, Choice, IdChoice, Rows, Wanted};

#[derive(clap::Args)]
pub struct ColumnArg {
    /// The column, array or tensor with the vectors; in a table, also several, as in a,b,first..last
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
}

impl ColumnArg {
    pub fn read_queries(&self, path: &Path, id_column: Option<&str>) -> Result<Rows> {
        let ids = id_column.map_or(IdChoice::Unwanted, IdChoice::Named);
        readers::read_rows(
            path,
            &Choice { column: self.column.as_deref(), ids, attributes: &[], queries: true },
        )
    }
}

/// Where the rows to index and their ids are.
#[derive(clap::Args)]
pub struct SourceArgs {
    #[command(flatten)]
    column: ColumnArg,
    /// The column, array or tensor with the ids [default: the one called id or ids]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// A file with the ids of all the rows, one a line
    #[arg(long, value_name = "FILE", conflicts_with = "id_column")]
    pub ids: Option<PathBuf>,
    /// The columns to keep with each row, for --where; NAME:TYPE says whether one is an integer, float, string or tags
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub attributes: Vec<Wanted>,
}

impl SourceArgs {
    /// `unnamed` says which ids to take if no option names any.
    pub fn open<'a>(&'a self, paths: &[PathBuf], unnamed: IdChoice<'a>) -> Result<Dataset<'a>> {
        let ids = match (&self.id_column, &self.ids) {
            (Some(name), _) => IdChoice::Named(name),
            (None, Some(_)) => IdChoice::Unwanted,
            (None, None) => unnamed,
        };
        let choice = Choice {
            column: self.column.column.as_deref(),
            ids,
            attributes: &self.attributes,
            queries: false,
        };
        Dataset::new(paths, choice, self.ids.as_deref())
    }
}

/// Refuses a slip that would lose data, or that would show only after long work.
pub fn check_target<'a>(target: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let check = || {
        ensure!(!target.is_dir(), "it is a directory");
        ensure!(target.is_file() || !target.exists(), "it is not a regular file");
        let absolute = std::path::absolute(target)?;
        ensure!(absolute.parent().is_some_and(|parent| parent.is_dir()), "its directory does not exist");
        for input in inputs.into_iter().filter(|input| input.is_file() && target.is_file()) {
            ensure!(!same_file::is_same_file(input, target)?, "it is the input file {}", input.display());
        }
        Ok(())
    };
    check().with_context(|| format!("cannot write {}", target.display()))
}

/// As [`check_target`], for a file that will hold an index.
pub fn check_index_target<'a>(target: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    check_target(target, inputs)?;
    ensure!(
        !readers::names_vectors(target),
        "cannot write {}: it is named like a file of vectors",
        target.display()
    );
    Ok(())
}
