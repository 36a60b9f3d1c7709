//! Word vectors, as GloVe, word2vec and fastText write them: on each line a token, then its numbers.
//!
//! Nothing is quoted, and a token may hold any character, even a space. So a line is read from its end.

use anyhow::{Context, Result, bail, ensure};

use super::records::SAMPLE;
use super::{columns, suspects};
use crate::readers::choice::{Choice, quoted};
use crate::readers::matrix::{self, Lists, Rows, Values, narrow};
use crate::readers::{ids, lines};

/// Other white space, such as a no-break space, is part of a token.
const BLANKS: [char; 2] = [' ', '\t'];

pub struct Shape {
    /// What the first line promises. GloVe writes no such line.
    rows: Option<usize>,
    dim: usize,
}

impl Shape {
    /// Gives `None` unless `text` holds word vectors.
    pub fn of(text: &str) -> Result<Option<Self>> {
        Ok(Self::stated(text)?.or_else(|| Self::guessed(text)))
    }

    /// From a first line such as `40 12`, unless it could be a row of a table with two columns.
    pub fn stated(text: &str) -> Result<Option<Self>> {
        let mut lines = lines::filled(text).map(|(_, line)| Vec::from_iter(fields(line).take(3)));
        let (Some(first), Some(second)) = (lines.next(), lines.next()) else { return Ok(None) };
        let [rows, dim] = first[..] else { return Ok(None) };
        let (Ok(rows), Ok(dim)) = (rows.parse(), dim.parse()) else { return Ok(None) };
        if second.len() <= 2 && is_number(second[0]) {
            return Ok(None);
        }
        matrix::check_shape(rows, dim)?;
        Ok(Some(Self { rows: Some(rows), dim }))
    }

    fn guessed(text: &str) -> Option<Self> {
        let lines = lines::filled(text).map(|(_, line)| line);
        let sample = Vec::from_iter(lines.clone().take(SAMPLE));
        let first = sample.first()?;
        let dim = numbers(first).count().min(fields(first).count() - 1);
        let fits = |line: &&&str| {
            !line.contains('\t') && fields(line).count() == dim + 1 && numbers(line).count() >= dim
        };
        // pandas heads its columns with their numbers.
        let mut names = Vec::from_iter(fields(first).rev().take(dim).map(|name| name.parse().ok()));
        names.sort_unstable();
        let is_header = [0, 1].into_iter().any(|from| names.iter().copied().eq((from..from + dim).map(Some)));
        if is_header || 2 * sample.iter().filter(fits).count() < sample.len() {
            return None;
        }
        // A sorted vocabulary starts with numbers, so every line has a say.
        let words = lines.clone().filter(|line| fields(line).next().is_some_and(is_word)).count();
        (2 * words > lines.count()).then_some(Self { rows: None, dim })
    }
}

/// The token is column `0`, and the numbers are columns `1` and up.
pub fn parse(text: &str, shape: &Shape, choice: &Choice) -> Result<Rows> {
    let dim = shape.dim;
    matrix::check_shape(0, dim)?;
    let mut notes = Vec::new();
    let names = Vec::from_iter((0..=dim).map(|at| at.to_string()));
    let id_place = choice.ids_among(&names, &mut notes)?;
    let places = match choice.column {
        Some(wanted) => columns::named(&names, wanted)?,
        None => (1..=dim).filter(|&at| Some(at) != id_place).collect(),
    };
    ensure!(!places.contains(&0), "--column includes the tokens, which are column 0");

    let mut lists = Lists::default();
    let mut ids = Vec::new();
    let mut add = |line| {
        let (token, values) = split(line, dim)?;
        if let Some(at) = id_place {
            let cell = if at == 0 { token } else { fields(line).nth_back(dim - at).unwrap_or_default() };
            ids.push(ids::parse(cell).with_context(|| choice.in_ids(&names[at]))?);
        }
        lists.values.extend(places.iter().map(|&at| values[at - 1]));
        lists.end_row()
    };
    for (row, (line, text)) in lines::filled(text).skip(shape.rows.is_some().into()).enumerate() {
        add(text).with_context(|| format!("line {line} (row {row})"))?;
    }

    let has = lists.rows;
    let promised = shape.rows.unwrap_or(has);
    ensure!(
        has == promised,
        "it has {has} rows, but its first line promises {promised}: if that is on purpose, remove the line"
    );
    if id_place.is_none() {
        notes.push("it holds word vectors, whose tokens are left out (they are column 0)".to_owned());
    }
    let is_guess = shape.rows.is_none() && choice.column.is_none();
    let doubt = is_guess.then(|| suspects::doubt(&names, &places, &lists.values)).flatten();
    Ok(Rows {
        matrix: lists.into_matrix(Values::F32)?,
        ids: id_place.map(|_| ids),
        attributes: Vec::new(),
        notes,
        doubt,
    })
}

/// A line's token, and its `dim` values.
fn split(line: &str, dim: usize) -> Result<(&str, Vec<f32>)> {
    let mut token = line;
    let mut values = vec![0.0; dim];
    for (has, value) in values.iter_mut().rev().enumerate() {
        let rest = token.trim_end_matches(BLANKS);
        let Some((before, field)) = rest.rsplit_once(BLANKS) else {
            bail!("it has {has} values after its token, but the dimension is {dim}")
        };
        let number = field.parse().ok().with_context(|| {
            format!("it has {} before its last {has} values, but the dimension is {dim}", quoted(field))
        });
        *value = narrow(number?);
        token = before;
    }
    ensure!(
        fields(token).count() < 2 || numbers(token).next().is_none(),
        "it has more than {dim} values, or its token {} ends in a number: join the token's parts with _",
        quoted(token)
    );
    Ok((token, values))
}

fn fields(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    line.split(BLANKS).filter(|field| !field.is_empty())
}

/// The numbers that end a line, from the last.
fn numbers(line: &str) -> impl Iterator<Item = &str> {
    fields(line).rev().take_while(|field| is_number(field))
}

fn is_number(field: &str) -> bool {
    field.parse::<f64>().is_ok()
}

/// Whether a line's first field is neither a number nor the first cells of a table with another separator.
fn is_word(field: &str) -> bool {
    !is_number(field) && (field.len() == 1 || !field.contains([',', ';', '|']))
}
