//! Ids in text.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::choice::{names_ids, quoted};

/// One id. It may be written as a float, as in `12.0`, if no digit can have been lost.
pub fn parse(text: &str) -> Result<u64> {
    let bare = text.trim().trim_matches('"');
    if let Ok(id) = bare.parse() {
        return Ok(id);
    }
    let Some(value) = bare.parse().ok().filter(|value: &f64| *value >= 0.0 && value.fract() == 0.0) else {
        bail!("it has {}, but an id is a whole number from 0 to {}", quoted(text), u64::MAX)
    };
    let id = value as u64;
    let digits = bare.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).count();
    // `1.000` is a thousand in much of the world.
    let is_plain = id < 1 << 53 && digits >= id.to_string().len() && !bare.ends_with(".000");
    ensure!(
        is_plain,
        "it has {}, which may be rounded: write every digit of an id, up to {}",
        quoted(text),
        u64::MAX
    );
    Ok(id)
}

/// The id on each line, after the number of that line. A heading such as `id` may come first.
pub fn parse_lines(text: &str) -> Result<Vec<(usize, u64)>> {
    let mut filled = filled_lines(text).peekable();
    filled.next_if(|(_, text)| names_ids(text.trim_matches('"')));
    filled.map(|(line, text)| Ok((line, parse(text).with_context(|| format!("line {line}"))?))).collect()
}

/// The id on each line, no two alike.
pub fn parse_distinct(text: &str) -> Result<Vec<u64>> {
    let lines = parse_lines(text)?;
    let mut row_of = HashMap::with_capacity(lines.len());
    for (row, &(line, id)) in lines.iter().enumerate() {
        if let Some(first) = row_of.insert(id, row) {
            bail!("line {line} (row {row}) repeats id {id} of line {} (row {first})", lines[first].0);
        }
    }
    Ok(lines.into_iter().map(|(_, id)| id).collect())
}

/// The lines that are not blank, trimmed, each after its number.
pub fn filled_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, text)| !text.is_empty())
}
