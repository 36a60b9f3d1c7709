//! Spots a column of numbers that may be ids or labels, not a dimension.

use std::collections::HashSet;

use anyhow::{Error, anyhow};

use super::series::{commonest_stem, stem};
use crate::readers::choice::list;

/// In fewer rows than this, whole numbers often all differ by chance.
const MANY_ROWS: usize = 16;

/// From here up, an `f32` cannot tell neighbouring ids apart.
const ROUNDED: f32 = (1 << 24) as f32;

/// Says which of the columns at `places` are in doubt, if any are. `values` holds those columns, row by row.
pub fn doubt(names: &[String], places: &[usize], values: &[f32]) -> Option<Error> {
    let dim = places.len();
    let name = |at: usize| &names[places[at]];
    let rows = values.len() / dim;
    let column = |at: usize| values.iter().copied().skip(at).step_by(dim);
    let is_whole = |at: usize| column(at).all(|value| value.fract() == 0.0);
    let is_distinct = |at: usize| {
        let mut seen = HashSet::new();
        column(at).all(|value| seen.insert(value.to_bits()))
    };
    let has_fractions = values.iter().any(|value| value.fract().abs() > 0.0);
    let distinct_stands_out = !has_fractions && (rows >= MANY_ROWS || !(0..dim).all(is_distinct));
    let looks_like_ids = |at: usize| {
        let counts = rows > 1 && column(at).zip(column(at).skip(1)).all(|(one, next)| next == one + 1.0);
        let stands_out = match has_fractions {
            true => column(at).any(|value| value != 0.0),
            false => {
                counts || column(at).any(|value| value >= ROUNDED) || (distinct_stands_out && is_distinct(at))
            }
        };
        stands_out && is_whole(at) && column(at).all(|value| value >= 0.0)
    };
    let series = commonest_stem((0..dim).map(name));
    let is_suspect = |&at: &usize| match series {
        Some(_) if stem(name(at)) != series => true,
        Some("") => (at == 0 || at == dim - 1) && looks_like_ids(at),
        Some(_) => false,
        None => dim > 1 && looks_like_ids(at),
    };
    let (suspects, rest): (Vec<_>, Vec<_>) = (0..dim).partition(is_suspect);
    if suspects.is_empty() {
        return None;
    }
    let span = |ats: &[usize]| {
        let runs = ats.chunk_by(|&one, &next| places[one] + 1 == places[next]).map(|run| match *run {
            [first, .., last] => format!("{}..{}", name(first), name(last)),
            _ => name(run[0]).clone(),
        });
        format!("--column '{}'", runs.collect::<Vec<_>>().join(","))
    };
    let without = if rest.is_empty() { String::new() } else { format!(", or without by {}", span(&rest)) };
    Some(anyhow!(
        "column {} may hold ids or labels, not a dimension: take ids with --id-column, \
         or make the vectors with it by {}{without}",
        list(suspects.iter().map(|&at| name(at))),
        span(&Vec::from_iter(0..dim))
    ))
}
