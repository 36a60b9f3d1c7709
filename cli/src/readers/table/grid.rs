//! Finds a table's separator, header and rows.

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::cell::{self, Kind};

/// The separator and the header are judged on this many records.
const SAMPLE: usize = 50;

/// A row of data is unlikely to count this far.
const LONG_COUNT: usize = 8;

pub struct Grid<'a> {
    text: &'a str,
    separator: u8,
    /// The records above the first row.
    skipped: usize,
    /// Without a header, the columns' numbers from 0.
    pub names: Vec<String>,
}

impl<'a> Grid<'a> {
    pub fn new(text: &'a str, notes: &mut Vec<String>) -> Result<Self> {
        let separator = separator(text);
        let sample = records(text, separator).take(SAMPLE).collect::<Result<Vec<_>, _>>()?;
        let filled = |record: &StringRecord| record.iter().filter(|cell| !cell.is_empty()).count();
        // A lone word above wider rows is a title, unless it heads the column after pandas's index.
        let is_title = |record: &&StringRecord| filled(record) == 1 && cell::kind(&record[0]) == Kind::Text;
        let titles = sample.iter().take_while(is_title).count();
        let titles = if sample.get(titles).is_some_and(|next| filled(next) > 1) {
            titles
        } else {
            titles.saturating_sub(1)
        };
        let first = sample.get(titles).context("it has no rows")?;

        let has_header = has_header(first, &sample[titles + 1..], notes)?;
        let name = |(at, cell): (usize, &str)| match cell.trim_start_matches(['#', ' ']) {
            _ if !has_header => at.to_string(),
            "" => format!("Unnamed: {at}"),
            name => name.to_owned(),
        };
        let width = sample[titles..].iter().map(width).max().unwrap_or(0).min(first.len());
        let names = first.iter().take(width).enumerate().map(name).collect();
        Ok(Self { text, separator, skipped: titles + usize::from(has_header), names })
    }

    /// Visits the rows, and names the line and row of an error. A row may lack its last cells.
    pub fn for_each_row(&self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        for (row, record) in records(self.text, self.separator).skip(self.skipped).enumerate() {
            let record = record?;
            let wanted = self.names.len();
            let mut checked = || {
                let has = width(&record);
                ensure!(
                    has <= wanted,
                    "it has {has} cells, but the table starts with {wanted} \
                     (notes above the header, or a separator outside quotes?)"
                );
                visit(&record)
            };
            checked().with_context(|| format!("line {} (row {row})", self.line(&record)))?;
        }
        Ok(())
    }

    /// The library's own count is off after a blank line or a CRLF.
    fn line(&self, record: &StringRecord) -> usize {
        let bytes = self.text.as_bytes();
        let after_last = record.position().map_or(0, |position| position.byte() as usize);
        let start = after_last + bytes[after_last..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let ends_line =
            |&at: &usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        1 + (0..start).filter(ends_line).count()
    }
}

/// The records that are not blank.
fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    let records = builder.from_reader(text.as_bytes()).into_records();
    records.filter(|record| !record.as_ref().is_ok_and(|record| width(record) == 0))
}

/// The number of cells, without empty ones at the end.
fn width(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}

/// The one that splits the most records. A comma comes last in a tie, since it may be a decimal comma.
fn separator(text: &str) -> u8 {
    let sample = |separator| records(text, separator).take(SAMPLE).flatten();
    let split = |separator| sample(separator).filter(|record| record.len() > 1).count();
    let splitting = [b',', b'|', b';', b'\t'].into_iter().filter(|&separator| split(separator) > 0);
    let best = splitting.max_by_key(|&separator| split(separator)).unwrap_or(b',');
    // NumPy's savetxt separates with spaces, but so does a vector in brackets.
    let has_lists = sample(best).any(|record| record[0].starts_with('['));
    if split(b' ') > 2 * split(best) && !has_lists { b' ' } else { best }
}

/// A header has no numbers, unless they count the columns, as pandas's do from 0.
fn has_header(first: &StringRecord, below: &[StringRecord], notes: &mut Vec<String>) -> Result<bool> {
    let numbers: Vec<_> =
        first.iter().filter(|cell| matches!(cell::kind(cell), Kind::Number | Kind::List)).collect();
    let counts_from = |start: usize| (start..).zip(&numbers).all(|(count, cell)| *cell == count.to_string());
    let is_long = numbers.len() >= LONG_COUNT;
    let counts = !below.is_empty() && (counts_from(0) || (is_long && counts_from(1)));
    if counts && numbers.len() == width(first) {
        let is_unlike_rows =
            below.iter().flatten().any(|cell| !cell.is_empty() && cell.parse::<i64>().is_err());
        ensure!(
            is_long || is_unlike_rows,
            "its first line counts from 0, so it may be pandas's header or a row: give the columns names"
        );
        notes.push("its first line counts the columns, so it is taken for a header".to_owned());
    }
    Ok(counts || numbers.is_empty())
}
