//! CSV and TSV, with a column for each dimension or a whole vector in one cell.

mod cell;
mod columns;
mod grid;
mod suspects;

use anyhow::{Context, Result, ensure};

use self::columns::{Survey, Vector};
use self::grid::Grid;
use super::choice::{Choice, list};
use super::ids;
use super::matrix::{Lists, Rows, Values};

pub fn parse(text: &str, choice: &Choice) -> Result<Rows> {
    let mut notes = Vec::new();
    let grid = Grid::new(text, &mut notes)?;
    let names = &grid.names;
    let id_place = choice.ids_among(names, &mut notes)?;
    let survey = Survey::new(&grid)?;
    let vector = survey.choose(choice, id_place)?;
    let decimal_comma = survey.has_decimal_commas(&vector)?;

    let mut lists = Lists::default();
    let mut ids = Vec::new();
    grid.for_each_row(|record| {
        let cell = |at: usize| record.get(at).unwrap_or_default();
        let column = |at: usize| format!("column {:?}", names[at]);
        if let Some(at) = id_place {
            ids.push(ids::parse(cell(at)).with_context(|| choice.in_ids(&names[at]))?);
        }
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

    if let (Vector::Columns(places), None) = (&vector, choice.column) {
        ensure!(
            !survey.ends_in_total,
            "its last row is a total: remove it, or name the columns with --column"
        );
        if choice.dim != Some(places.len()) {
            suspects::refuse(&grid, places, &lists.values)?;
        }
        let is_left_out = |at: &usize| Some(*at) != id_place && places.binary_search(at).is_err();
        let left_out: Vec<_> = (0..names.len()).filter(is_left_out).map(|at| &names[at]).collect();
        if !left_out.is_empty() {
            notes.push(format!(
                "the vectors have {} columns, and leave out {}",
                places.len(),
                list(left_out)
            ));
        }
    }
    Ok(Rows { matrix: lists.into_matrix(Values::F32)?, ids: id_place.map(|_| ids), notes })
}
