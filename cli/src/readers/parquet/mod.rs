//! Parquet, with each vector a list in one column.

mod attribute;
mod column;
mod pandas;

use std::fs::File;
use std::rc::Rc;

use anyhow::{Context, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};

use self::column::Column;
use self::pandas::RangeIndex;
use super::batches::Batches;
use super::choice::{Choice, IdChoice, names_ids};
use super::matrix::Rows;

pub fn read(file: File, choice: &Choice) -> Result<Rows<Batches>> {
    let reader = Rc::new(SerializedFileReader::new(file).context("it is not a whole Parquet file")?);
    let columns = Column::all(&reader);
    let mut names: Vec<_> = columns.iter().map(Column::name).collect();
    let holds_vectors = |&at: &usize| columns[at].list_scalar().is_some() && !names_ids(&names[at]);
    let candidates: Vec<_> = (0..names.len()).filter(holds_vectors).collect();
    let place = choice.vectors_among(&names, &candidates)?;

    let read_cells = |at: usize| columns[at].cells().with_context(|| format!("attribute {:?}", names[at]));
    let attributes = choice.attributes_among(&names)?.into_iter().map(read_cells).collect::<Result<_>>()?;

    let mut notes = Vec::new();
    let index = RangeIndex::find(reader.metadata().file_metadata()).unwrap_or_else(|error| {
        notes.push(format!("its pandas metadata, which may hold an index, cannot be read: {error}"));
        None
    });
    // The index counts as one more column, unless the frame kept it as a column too.
    let index = index.filter(|index| !names.contains(&index.name()));
    let index = index.filter(|index| !index.is_default() || matches!(choice.ids, IdChoice::Named(_)));
    names.extend(index.iter().map(RangeIndex::name));
    let id_place = choice.ids_among(&names, &mut notes)?;

    let column = format!("column {:?}", names[place]);
    let matrix = columns[place].batches().context(column.clone())?.within(column);
    let read_ids = |at: usize| match &index {
        Some(index) if at == columns.len() => index.ids(matrix.rows),
        _ => columns[at].ids(),
    };
    let ids = id_place.map(|at| read_ids(at).with_context(|| choice.in_ids(&names[at]))).transpose()?;
    Ok(Rows { matrix, ids, attributes, notes, doubt: None })
}
