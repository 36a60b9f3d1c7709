//! A benchmark set: rows, queries and, perhaps, their true neighbours, in a folder or one HDF5 file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::readers::{self, Choice, Matrix};

pub struct Set {
    pub name: String,
    pub base: Matrix,
    pub base_path: PathBuf,
    pub queries: Matrix,
    pub queries_path: PathBuf,
    pub truth_path: Option<PathBuf>,
}

impl Set {
    pub fn read(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path)?;
        let (name, (base_path, queries_path, truth_path)) = match readers::names_hdf5(path) {
            true => (absolute.file_stem(), (path.into(), path.into(), Some(path.into()))),
            false => (absolute.file_name(), find_all(path)?),
        };
        let base = read_some(&base_path, &Choice::default(), None)?;
        let queries =
            read_some(&queries_path, &Choice { queries: true, ..Choice::default() }, Some(base.dim))?;
        ensure!(
            queries.dim == base.dim,
            "{} has dimension {}, but {} has {}",
            queries_path.display(),
            queries.dim,
            base_path.display(),
            base.dim
        );
        let name = name.unwrap_or_default().display().to_string();
        Ok(Self { name, base, base_path, queries, queries_path, truth_path })
    }
}

/// The files of the rows, the queries and the truth.
fn find_all(folder: &Path) -> Result<(PathBuf, PathBuf, Option<PathBuf>)> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut files = list().with_context(|| format!("cannot read the folder {}", folder.display()))?;
    files.sort();
    let is_truth = |file: &&PathBuf| {
        let name = file.file_name().unwrap_or_default();
        ["truth.ibin", "truth.ivecs"].iter().any(|truth| name.eq_ignore_ascii_case(truth))
    };
    Ok((find(folder, &files, "base")?, find(folder, &files, "query")?, files.iter().find(is_truth).cloned()))
}

fn find(folder: &Path, files: &[PathBuf], stem: &str) -> Result<PathBuf> {
    let has_stem = |file: &Path| file.file_stem().is_some_and(|found| found.eq_ignore_ascii_case(stem));
    match files.iter().filter(|file| has_stem(file) && readers::names_vectors(file)).collect::<Vec<_>>()[..] {
        [] => bail!("{} has no {stem} vectors, such as {stem}.fbin", folder.display()),
        [file] => Ok(file.clone()),
        [one, other, ..] => bail!("both {} and {} are there: keep one", one.display(), other.display()),
    }
}

fn read_some(path: &Path, choice: &Choice, dim: Option<usize>) -> Result<Matrix> {
    let matrix = readers::read_rows(path, choice)?.settle(dim)?.matrix;
    ensure!(matrix.rows > 0, "{} has no rows, so there is nothing to measure", path.display());
    Ok(matrix)
}
