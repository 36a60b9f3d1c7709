//! Text with one id a line.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};

pub fn read_row_ids(path: &Path, rows: usize) -> Result<Vec<u64>> {
    let lines = read_lines(path)?;
    let mut row_of = HashMap::with_capacity(lines.len());
    for (row, &(line, id)) in lines.iter().enumerate() {
        if let Some(first) = row_of.insert(id, row) {
            bail!("line {line} (row {row}) repeats id {id} of line {} (row {first})", lines[first].0);
        }
    }
    ensure!(lines.len() == rows, "it has {} ids for {rows} rows", lines.len());
    Ok(lines.into_iter().map(|(_, id)| id).collect())
}

/// Each id, after the number of its line.
fn read_lines(path: &Path) -> Result<Vec<(usize, u64)>> {
    let bytes = std::fs::read(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let filled = (1..).zip(text.lines().map(str::trim)).filter(|(_, text)| !text.is_empty());
    let parse = |(line, text): (usize, &str)| match text.parse() {
        Ok(id) => Ok((line, id)),
        Err(_) => {
            let start: String = text.chars().take(40).collect();
            bail!("line {line} has {start:?}, but an id is a whole number from 0 to {}", u64::MAX)
        }
    };
    filled.map(parse).collect()
}
