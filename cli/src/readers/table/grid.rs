//! Finds a table's header and rows.

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use super::cell::{self, Kind};
use super::records::{Records, SAMPLE, width};
use super::series;
use crate::readers::choice::quoted;

/// A row of data is unlikely to count this far.
const LONG_COUNT: usize = 8;

pub struct Grid<'a> {
    records: Records<'a>,
    /// The records above the first row.
    skipped: usize,
    /// Without a header, the columns' numbers from 0.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Where in the file each column is, if a series is out of order there.
    order: Option<Vec<usize>>,
}

impl<'a> Grid<'a> {
    pub fn new(text: &'a str, notes: &mut Vec<String>) -> Result<Self> {
        let records = Records::new(text);
        let sample = records.iter().take(SAMPLE).collect::<Result<Vec<_>, _>>()?;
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
        let found: Vec<_> = first.iter().take(width).enumerate().map(name).collect();

        // Sorting a table's columns by name puts `d10` before `d2`.
        let order = series::order(&found);
        let names: Vec<_> = order.iter().map(|&at| found[at].clone()).collect();
        let moved = found.iter().zip(&names).find(|(found, name)| found != name);
        if let Some((early, late)) = moved {
            let [early, late] = [early, late].map(|name| quoted(name));
            notes.push(format!(
                "it has {early} before {late}, so its columns are put in the order of their numbers"
            ));
        }
        let order = moved.map(|_| order);
        Ok(Self { records, skipped: titles + usize::from(has_header), names, has_header, order })
    }

    /// Visits the rows, and names the line and row of an error. A row may lack its last cells.
    pub fn for_each_row(&self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        for (row, record) in self.records.iter().skip(self.skipped).enumerate() {
            let record = record?;
            let wanted = self.names.len();
            let mut checked = || {
                self.records.check_quotes(&record)?;
                let has = width(&record);
                ensure!(
                    has <= wanted,
                    "it has {has} cells, but the table starts with {wanted} \
                     (notes above the header, or a separator outside quotes?)"
                );
                match &self.order {
                    Some(order) => {
                        visit(&order.iter().map(|&at| record.get(at).unwrap_or_default()).collect())
                    }
                    None => visit(&record),
                }
            };
            checked().with_context(|| format!("line {} (row {row})", self.records.line(&record)))?;
        }
        Ok(())
    }
}

/// A header has no numbers, unless they count the columns, as pandas's do from 0.
fn has_header(first: &StringRecord, below: &[StringRecord], notes: &mut Vec<String>) -> Result<bool> {
    let numbers: Vec<_> =
        first.iter().filter(|cell| matches!(cell::kind(cell), Kind::Number | Kind::List)).collect();
    let is_long = numbers.len() >= LONG_COUNT;
    let is_unlike_rows = below.iter().flatten().any(|cell| !cell.is_empty() && cell.parse::<i64>().is_err());
    let counts_from = |start: usize| {
        let count = Vec::from_iter((start..start + numbers.len()).map(|number| number.to_string()));
        let mut by_name = count.clone();
        by_name.sort_unstable();
        let mut sorted = numbers.clone();
        sorted.sort_unstable();
        count == numbers || by_name == numbers || (is_long && is_unlike_rows && by_name == sorted)
    };
    let counts = !below.is_empty() && (counts_from(0) || (is_long && counts_from(1)));
    if counts && numbers.len() == width(first) {
        ensure!(
            is_long || is_unlike_rows,
            "its first line counts from 0, so it may be pandas's header or a row: give the columns names"
        );
        notes.push("its first line counts the columns, so it is taken for a header".to_owned());
    }
    Ok(counts || numbers.is_empty())
}
