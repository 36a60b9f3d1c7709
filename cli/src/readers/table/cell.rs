//! What one cell holds.

use anyhow::{Context, Result, ensure};

use crate::readers::choice::quoted;
use crate::readers::matrix::narrow;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Empty,
    Text,
    /// Also a number that cannot be read, such as `12%`: that is an error, not a column to leave out.
    Number,
    List,
}

pub fn kind(cell: &str) -> Kind {
    let is_number = |text: &str| {
        let is_word = || text.contains(|c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E'));
        text.parse::<f64>().is_ok()
            || (text.starts_with(|c: char| !c.is_alphabetic())
                && text.contains(char::is_numeric)
                && !is_word())
    };
    let is_bare_list = || items(cell).nth(2).is_some() && items(cell).all(|item| item.parse::<f64>().is_ok());
    match cell {
        "" => Kind::Empty,
        _ if cell.parse::<f64>().is_ok() => Kind::Number,
        _ if cell.starts_with(['[', '{']) && items(cell).next().is_some_and(is_number) => Kind::List,
        _ if is_bare_list() => Kind::List,
        _ if is_number(cell) => Kind::Number,
        _ => Kind::Text,
    }
}

pub fn number(cell: &str, decimal_comma: bool) -> Result<f32> {
    ensure!(!cell.is_empty(), "a value is missing");
    let value = if decimal_comma { cell.replace(',', ".").parse() } else { cell.parse() };
    value.ok().map(narrow).with_context(|| format!("it has {}, which is not a plain number", quoted(cell)))
}

pub fn push_list(cell: &str, values: &mut Vec<f32>) -> Result<()> {
    ensure!(!cell.is_empty(), "the vector is missing");
    ensure!(!cell.contains("..."), "NumPy shortened the vector to \"...\": save it with .tolist()");
    let is_closed = !cell.starts_with(['[', '{', '(']) || cell.ends_with([']', '}', ')']);
    ensure!(is_closed, "the vector has no closing bracket: put it in quotes, whole");
    for item in items(cell) {
        values.push(number(item, false)?);
    }
    Ok(())
}

/// The numbers of a list as JSON, Python, NumPy or PostgreSQL prints it.
fn items(cell: &str) -> impl Iterator<Item = &str> {
    let inside = cell.trim_start_matches(['[', '{', '(']).trim_end_matches([']', '}', ')']);
    let has_commas = inside.contains(',');
    let items = inside.split(move |c: char| if has_commas { c == ',' } else { c.is_whitespace() });
    items.filter(move |item| has_commas || !item.is_empty()).map(|item| {
        // A Python list of NumPy's scalars prints each as `np.float32(0.5)`.
        let wrapped = item.trim().strip_prefix("np.").and_then(|call| call.split_once('('));
        wrapped.map_or(item.trim(), |(_, number)| number.trim_end_matches(')'))
    })
}
