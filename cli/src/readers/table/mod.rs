//! Text in rows and columns: CSV and TSV, word vectors, and files of ids.

mod cell;
mod columns;
mod grid;
mod id_list;
mod records;
mod series;
mod suspects;
mod words;

use anyhow::{Context, Result, ensure};

use self::columns::{Survey, Vector};
use self::grid::Grid;
pub use self::id_list::IdList;
use self::records::Records;
use super::attributes::{Cell, Cells};
use super::choice::{Choice, list};
use super::ids;
use super::matrix::{Lists, Rows, Values, check_shape};

/// Refuses a text whose `start` promises more than an index takes.
pub fn check_header(start: &str, choice: &Choice) -> Result<()> {
    if words::Shape::stated(start)?.is_some() || choice.column.is_some() {
        return Ok(());
    }
    // Only the rows can tell whether a column is a dimension, unless it is in a series such as `d0`, `d1`.
    let first = Records::new(start).iter().next().transpose()?.unwrap_or_default();
    let names = first.iter().filter(|name| name.starts_with(char::is_alphabetic)).map(str::to_owned);
    let names = Vec::from_iter(names);
    let Some(stem) = series::commonest_stem(names.iter()) else { return Ok(()) };
    check_shape(0, names.iter().filter(|name| series::stem(name) == Some(stem)).count())
}

pub fn parse(text: &str, choice: &Choice) -> Result<Rows> {
    // Word vectors have no columns to name.
    match words::Shape::of(text)?.filter(|_| choice.attributes.is_empty()) {
        Some(shape) => words::parse(text, &shape, choice),
        None => parse_grid(text, choice),
    }
}

/// A table has a column for each dimension, or a whole vector in one cell.
fn parse_grid(text: &str, choice: &Choice) -> Result<Rows> {
    let mut notes = Vec::new();
    let grid = Grid::new(text, &mut notes)?;
    let names = &grid.names;
    let id_place = choice.ids_among(names, &mut notes)?;
    let survey = Survey::new(&grid)?;
    let attribute_places = choice.attributes_among(names)?;
    let vector = survey.choose(choice, id_place, &attribute_places)?;
    let decimal_comma = survey.has_decimal_commas(&vector)?;

    let mut lists = Lists::default();
    let mut ids = Vec::new();
    let mut attributes = vec![Vec::new(); attribute_places.len()];
    grid.for_each_row(|record| {
        let cell = |at: usize| record.get(at).unwrap_or_default();
        let column = |at: usize| format!("column {:?}", names[at]);
        if let Some(at) = id_place {
            ids.push(ids::parse(cell(at)).with_context(|| choice.in_ids(&names[at]))?);
        }
        attributes
            .iter_mut()
            .zip(&attribute_places)
            .for_each(|(cells, &at)| cells.push(Cell::Untyped(cell(at).into())));
        match vector {
            Vector::Cell(at) => cell::push_list(cell(at), &mut lists.values).with_context(|| column(at))?,
            Vector::Columns(ref places) => {
                for &at in places {
                    lists.values.push(cell::number(cell(at), decimal_comma).with_context(|| column(at))?);
                }
            }
        }
        lists.end_row()
    })?;

    let mut doubt = None;
    if let (Vector::Columns(places), None) = (&vector, choice.column) {
        ensure!(
            !survey.ends_in_total,
            "its last row is a total: remove it, or name the columns with --column"
        );
        doubt = suspects::doubt(names, places, &lists.values);
        let dimensions = || places.iter().map(|&at| &names[at]);
        if grid.has_header && !series::is_one(dimensions()) {
            notes.push(format!(
                "an index knows its dimensions only by their order, here {}",
                list(dimensions())
            ));
        }
        let is_left_out = |at: &usize| {
            Some(*at) != id_place && !attribute_places.contains(at) && places.binary_search(at).is_err()
        };
        let left_out: Vec<_> = (0..names.len()).filter(is_left_out).map(|at| &names[at]).collect();
        if !left_out.is_empty() {
            notes.push(format!(
                "the vectors have {} columns, and leave out {}",
                places.len(),
                list(left_out)
            ));
        }
    }
    let attributes = attributes.into_iter().map(Cells::new).collect();
    Ok(Rows { matrix: lists.into_matrix(Values::F32)?, ids: id_place.map(|_| ids), attributes, notes, doubt })
}
