//! What the formats that hold named arrays share.

use anyhow::{Context, Result, ensure};

use super::choice::{Choice, names_ids};
use super::matrix::Rows;
use super::packed::Array;

/// Reads the chosen arrays. `ranks` has each one's number of axes, or `None` if it is not numeric.
pub fn read(
    names: &[String],
    ranks: &[Option<usize>],
    choice: &Choice,
    mut open: impl FnMut(usize) -> Result<Array>,
) -> Result<Rows> {
    let mut notes = Vec::new();
    let id_place = choice.ids_among(names, &mut notes)?;
    let others = || (0..names.len()).filter(|&at| Some(at) != id_place && !names_ids(&names[at]));
    let of_rank = |rank| others().filter(|&at| ranks[at] == Some(rank)).collect::<Vec<_>>();
    let candidates = match of_rank(2) {
        matrices if !matrices.is_empty() => matrices,
        // A flat array beside a matrix that cannot be read is not what was meant.
        _ if others().count() == 1 => others().collect(),
        _ => Vec::new(),
    };
    let place = choice.vectors_among(names, &candidates)?;
    let matrix = open(place).and_then(|array| array.matrix());
    let matrix = matrix.with_context(|| format!("array {:?}", names[place]))?;
    let read_ids = |place: usize| {
        let ids = open(place).and_then(|array| array.id_list()).and_then(|ids| {
            ensure!(ids.len() == matrix.rows, "it has {} ids for {} rows", ids.len(), matrix.rows);
            Ok(ids)
        });
        ids.with_context(|| choice.in_ids(&names[place]))
    };
    Ok(Rows { ids: id_place.map(read_ids).transpose()?, matrix, notes })
}
