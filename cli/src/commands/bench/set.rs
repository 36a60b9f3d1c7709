//! A benchmark set: a folder of rows, queries and, perhaps, their true neighbours.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::readers::{self, Matrix};

pub struct Set {
    pub name: String,
    pub base: Matrix,
    pub base_path: PathBuf,
    pub queries: Matrix,
    pub queries_path: PathBuf,
    pub truth_path: Option<PathBuf>,
}

impl Set {
    pub fn read(folder: &Path) -> Result<Self> {
        let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
        let mut files = list().with_context(|| format!("cannot read the folder {}", folder.display()))?;
        files.sort();
        let (base_path, queries_path) = (find(folder, &files, "base")?, find(folder, &files, "query")?);
        let (base, queries) = (read_some(&base_path)?, read_some(&queries_path)?);
        ensure!(
            queries.dim == base.dim,
            "{} has dimension {}, but {} has {}",
            queries_path.display(),
            queries.dim,
            base_path.display(),
            base.dim
        );
        let is_truth =
            |file: &PathBuf| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("truth.ibin"));
        let name = std::path::absolute(folder)?.file_name().unwrap_or_default().display().to_string();
        Ok(Self {
            name,
            base,
            base_path,
            queries,
            queries_path,
            truth_path: files.into_iter().find(is_truth),
        })
    }
}

fn find(folder: &Path, files: &[PathBuf], stem: &str) -> Result<PathBuf> {
    let has_stem = |file: &Path| file.file_stem().is_some_and(|found| found.eq_ignore_ascii_case(stem));
    match files.iter().filter(|file| has_stem(file) && readers::names_vectors(file)).collect::<Vec<_>>()[..] {
        [] => bail!("{} has no {stem} vectors, such as {stem}.fbin", folder.display()),
        [file] => Ok(file.clone()),
        [one, other, ..] => bail!("both {} and {} are there: keep one", one.display(), other.display()),
    }
}

fn read_some(path: &Path) -> Result<Matrix> {
    let matrix = readers::read_vectors(path)?;
    ensure!(matrix.rows > 0, "{} has no rows, so there is nothing to measure", path.display());
    Ok(matrix)
}
