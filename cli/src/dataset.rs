//! Files and folders of vectors, read as one run of rows and a batch at a time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::readers::{
    Batches, Choice, Matrix, Rows, failure, list, named, names_vectors, open_rows, read_row_ids, suffixes,
    tell,
};

pub struct Dataset<'a> {
    /// In the order of their names.
    pub files: Vec<PathBuf>,
    choice: Choice<'a>,
    /// A file with the ids of all rows.
    id_file: Option<(&'a Path, Vec<u64>)>,
    opened: usize,
    open: Option<Rows<Batches>>,
    rows_done: usize,
    /// The parts of a dataset tend to give the same notes.
    told: BTreeSet<String>,
}

pub struct Batch {
    pub rows: Rows,
    pub file: PathBuf,
    /// The number of its first row: in its file, and in the dataset.
    pub first_in_file: usize,
    pub first: usize,
    /// The rows of the dataset, if its last file is open.
    pub total: Option<usize>,
    /// About how much of the dataset is read with it.
    pub share: f32,
}

impl<'a> Dataset<'a> {
    /// Finds the files, and reads none.
    pub fn new(paths: &[PathBuf], choice: Choice<'a>, id_file: Option<&'a Path>) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            match path.is_dir() {
                true => files.extend(files_in(path, id_file).with_context(|| failure(path))?),
                false => files.push(path.clone()),
            }
        }
        files.sort();
        let id_file = id_file.map(|path| (path, Vec::new()));
        Ok(Self { files, choice, id_file, opened: 0, open: None, rows_done: 0, told: BTreeSet::new() })
    }

    /// The next rows, with about that many `values` where the format allows. There is at least one batch. It may
    /// use the memory of a `spare` one.
    pub fn next(&mut self, values: usize, spare: Option<Matrix>) -> Result<Option<Batch>> {
        let Some(mut open) = self.open.take().map_or_else(|| self.open_next(), |open| Ok(Some(open)))? else {
            return Ok(None);
        };
        let file = self.files[self.opened - 1].clone();
        let first = self.rows_done;
        let first_in_file = open.matrix.done;
        let matrix = named(&file, || open.matrix.next(values, spare))?;
        self.rows_done += matrix.rows;
        let ids = match &self.id_file {
            Some((_, ids)) => Some(ids[first..self.rows_done].to_vec()),
            None => open.ids.as_ref().map(|ids| ids[first_in_file..open.matrix.done].to_vec()),
        };
        let Batches { rows, done, .. } = open.matrix;
        let attributes = open.attributes.iter().map(|cells| cells.slice(first_in_file..done)).collect();
        let total = (self.opened == self.files.len()).then_some(first - first_in_file + rows);
        let share = ((self.opened - 1) as f32 + done as f32 / rows.max(1) as f32) / self.files.len() as f32;
        let doubt = open.doubt.take();
        self.open = (done < rows).then_some(open);
        let rows = Rows { matrix, ids, attributes, notes: Vec::new(), doubt };
        Ok(Some(Batch { rows, file, first_in_file, first, total, share }))
    }

    fn open_next(&mut self) -> Result<Option<Rows<Batches>>> {
        while let Some(file) = self.files.get(self.opened) {
            let rows = open_rows(file, &self.choice)?;
            self.opened += 1;
            rows.notes
                .iter()
                .filter(|&note| self.told.insert(note.clone()))
                .for_each(|note| tell(file, note));
            let is_last = self.opened == self.files.len();
            let end = self.rows_done + rows.matrix.rows;
            if let Some((path, ids)) = &mut self.id_file {
                if self.opened == 1 {
                    *ids = read_row_ids(path)?;
                }
                let more = if is_last { "" } else { " or more" };
                let fits = if is_last { ids.len() == end } else { ids.len() >= end };
                ensure!(fits, "cannot use {}: it has {} ids for {end} rows{more}", path.display(), ids.len());
            }
            // Spark writes a part even where it has no rows.
            if rows.matrix.rows > 0 || (is_last && end == 0) {
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }
}

/// The files of vectors at any depth. As in a Parquet dataset, names that start with `.` or `_` are not data.
fn files_in(folder: &Path, id_file: Option<&Path>) -> Result<Vec<PathBuf>> {
    let is_data = |entry: &DirEntry| {
        entry.depth() == 0 || !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..])
    };
    let mut files = Vec::new();
    let mut others = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data)
    {
        let path = entry?.into_path();
        let has_the_ids = id_file.is_some_and(|ids| same_file::is_same_file(ids, &path).unwrap_or(false));
        match names_vectors(&path) {
            _ if path.is_dir() || has_the_ids => {}
            true => files.push(path),
            false => others.push(path.display().to_string()),
        }
    }
    let Some(first) = files.first() else { bail!("no file in it ends in {}", suffixes()) };
    let suffix = |path: &Path| path.extension().map(|suffix| suffix.to_ascii_lowercase());
    if let Some(other) = files.iter().find(|other| suffix(other) != suffix(first)) {
        let [first, other] = [first, other].map(|path| path.display());
        bail!("it has files of several formats, such as {first} and {other}: name those to read");
    }
    if !others.is_empty() {
        tell(folder, &format!("no rows are taken from {}", list(&others)));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::readers::{IdChoice, read_rows};

    #[test]
    fn batches_of_any_size_give_the_rows_and_ids_of_the_whole_file() {
        let choice = Choice { ids: IdChoice::Usual, ..Choice::default() };
        for name in ["plain.npy", "fortran-big-endian.npy", "ids.npz", "bf16.safetensors", "groups.parquet"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
            let whole = read_rows(&path, &choice).unwrap();
            for rows_a_batch in [1, 2, 3] {
                let mut dataset = Dataset::new(std::slice::from_ref(&path), choice, None).unwrap();
                let mut bytes = Vec::<u8>::new();
                let mut ids = Vec::new();
                let mut spare = None;
                while let Some(Batch { rows, first, .. }) = dataset.next(3 * rows_a_batch, spare).unwrap() {
                    assert_eq!(rows.matrix.rows, rows_a_batch.min(4 - first));
                    bytes.extend(rows.matrix.bytes());
                    ids.extend(rows.ids.into_iter().flatten());
                    spare = Some(rows.matrix);
                }
                assert_eq!((&bytes[..], ids), (whole.matrix.bytes(), whole.ids.clone().unwrap_or_default()));
            }
        }
    }
}
