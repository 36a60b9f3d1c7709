//! What the formats that hold named arrays share.

use anyhow::{Context, Result, ensure};

use super::attributes::Cells;
use super::batches::Batches;
use super::choice::{Choice, IdChoice, list, names_ids};
use super::matrix::{Rows, check_shape};
use super::packed::{Array, rows_and_dim};

/// What a header says of an array of numbers.
pub struct Outline {
    pub shape: Vec<u64>,
    pub is_integer: bool,
}

/// Reads the chosen arrays. One that is not numeric has no outline, and `open` says what is wrong with it.
pub fn read(
    names: &[String],
    outlines: &[Option<Outline>],
    choice: &Choice,
    mut open: impl FnMut(usize) -> Result<Array>,
) -> Result<Rows<Batches>> {
    let mut notes = Vec::new();
    let id_place = choice.ids_among(names, &mut notes)?;
    let attribute_places = choice.attributes_among(names)?;
    let others = || {
        (0..names.len())
            .filter(|&at| Some(at) != id_place && !attribute_places.contains(&at) && !names_ids(&names[at]))
    };
    let those = |fits: &dyn Fn(&Outline) -> bool| {
        others().filter(|&at| outlines[at].as_ref().is_some_and(fits)).collect::<Vec<_>>()
    };
    let candidates = match those(&|outline| outline.shape.len() == 2) {
        matrices if !matrices.is_empty() => matrices,
        // A flat array beside a matrix that cannot be read is not what was meant.
        _ if others().count() == 1 => others().collect(),
        _ => Vec::new(),
    };
    let place = choice.vectors_among(names, &candidates)?;

    // Opening an array may unpack all of it, so its shape is checked first.
    let shape = |at: usize| outlines[at].as_ref().map(|outline| rows_and_dim(&outline.shape)).transpose();
    let mut open_matrix = || {
        shape(place)?.map_or(Ok(()), |(rows, dim)| check_shape(rows, dim))?;
        open(place)?.batches()
    };
    let array = format!("array {:?}", names[place]);
    let matrix = open_matrix().context(array.clone())?.within(array);
    let mut read_ids = |at: usize| {
        let len = shape(at)?.map_or(matrix.rows, |(rows, dim)| rows.saturating_mul(dim));
        ensure!(len == matrix.rows, "it has {len} ids for {} rows", matrix.rows);
        open(at)?.id_list()
    };
    let ids = id_place.map(|at| read_ids(at).with_context(|| choice.in_ids(&names[at]))).transpose()?;
    let mut read_cells = |at: usize| {
        let (rows, dim) = shape(at)?
            .context("it does not hold numbers: keep strings and tags in Parquet, JSON Lines or CSV")?;
        ensure!(
            rows.min(dim) <= 1 && rows * dim == matrix.rows,
            "it is {rows} x {dim}, but there are {} rows",
            matrix.rows
        );
        open(at)?.cells().map(Cells::new)
    };
    let attributes = attribute_places
        .iter()
        .map(|&at| read_cells(at).with_context(|| format!("attribute {:?}", names[at])));
    let attributes = attributes.collect::<Result<_>>()?;

    // As from `np.savez(file, vectors, ids)`, whose names do not tell ids from labels.
    let mut unused = those(&|outline| outline.is_integer && outline.shape == [matrix.rows as u64]);
    unused.retain(|&at| at != place);
    if matches!(choice.ids, IdChoice::Usual) && ids.is_none() && !unused.is_empty() {
        let unused = list(unused.iter().map(|&at| &names[at]));
        notes.push(format!("no ids are taken from {unused} without --id-column"));
    }
    Ok(Rows { matrix, ids, attributes, notes, doubt: None })
}
