//! Finds a table's separator, and splits it into records.

use anyhow::{Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

/// A text's layout is judged on this many records.
pub const SAMPLE: usize = 50;

#[derive(Clone, Copy)]
pub struct Records<'a> {
    text: &'a str,
    pub separator: u8,
    /// Whether the first line names the separator, as Excel's `sep=;` does.
    is_declared: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str) -> Self {
        if let [b's', b'e', b'p', b'=', separator, b'\r' | b'\n' | b'"', ..] =
            *text.trim_start_matches('"').as_bytes()
        {
            return Self { text, separator, is_declared: true };
        }
        let with = |separator| Self { text, separator, is_declared: false };
        let sample = |separator| with(separator).iter().take(SAMPLE).flatten();
        let split = |separator| sample(separator).filter(|record| record.len() > 1).count();
        // The one that splits the most records. A comma comes last in a tie, since it may be a decimal comma.
        let splitting = [b',', b'|', b';', b'\t'].into_iter().filter(|&separator| split(separator) > 0);
        let best = splitting.max_by_key(|&separator| split(separator)).unwrap_or(b',');
        // NumPy's savetxt separates with spaces, but so does a vector in brackets.
        let has_lists = sample(best).any(|record| record[0].starts_with('['));
        with(if split(b' ') > 2 * split(best) && !has_lists { b' ' } else { best })
    }

    /// The records that are not blank.
    pub fn iter(self) -> impl Iterator<Item = csv::Result<StringRecord>> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.separator).has_headers(false).flexible(true).trim(Trim::All);
        let records = builder.from_reader(self.text.as_bytes()).into_records();
        let records = records.skip(self.is_declared.into());
        records.filter(|record| !record.as_ref().is_ok_and(|record| width(record) == 0))
    }

    /// The line that `record` starts on. The library's own count is off after a blank line or a CRLF.
    pub fn line(self, record: &StringRecord) -> usize {
        let bytes = self.text.as_bytes();
        let ends_line =
            |&at: &usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        1 + (0..bytes.len() - self.rest(record).len()).filter(ends_line).count()
    }

    /// Fails if a quotation mark that was meant as text has made one record of several rows.
    pub fn check_quotes(self, record: &StringRecord) -> Result<()> {
        // NumPy wraps a long vector in brackets.
        let texts = record.iter().filter(|cell| !cell.starts_with('['));
        let breaks: usize = texts.map(|cell| cell.matches('\n').count()).sum();
        if breaks == 0 {
            return Ok(());
        }
        let holds_numbers = |cell: &str| {
            !cell.trim().is_empty() && cell.split_whitespace().all(|item| item.parse::<f64>().is_ok())
        };
        let places_of_numbers = |line: &str| {
            let cells = line.split(char::from(self.separator)).enumerate();
            Vec::from_iter(cells.filter(|(_, cell)| holds_numbers(cell)).map(|(at, _)| at))
        };
        let mut lines = self.rest(record).lines().take(1 + breaks).map(places_of_numbers);
        let first = lines.next().unwrap_or_default();
        ensure!(
            first.is_empty() || lines.all(|other| other != first),
            "a quotation mark opens a cell that runs on over the rows below: \
             put the cell in quotes, and double the mark"
        );
        Ok(())
    }

    /// The text from the start of `record` on.
    fn rest(self, record: &StringRecord) -> &'a str {
        let after_last = record.position().map_or(0, |position| position.byte() as usize);
        self.text.get(after_last..).unwrap_or_default().trim_start_matches(['\r', '\n'])
    }
}

/// The number of cells, without empty ones at the end.
pub fn width(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}
