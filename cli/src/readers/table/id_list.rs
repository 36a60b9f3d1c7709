//! A file of ids: one a line, perhaps under a heading, and perhaps beside other columns.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use csv::StringRecord;

use super::records::{Records, SAMPLE};
use crate::readers::choice::{is_usual_id, list, names_ids, quoted};
use crate::readers::ids;

pub struct IdList<'a> {
    records: Records<'a>,
    /// The records above the first id.
    skipped: usize,
    place: usize,
}

/// What the cells of one column hold.
#[derive(Clone, Default)]
struct Tally {
    texts: usize,
    wholes: usize,
    has_fraction: bool,
}

impl<'a> IdList<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut ids = Self { records: Records::new(text), skipped: 0, place: 0 };
        let sample = ids.records.iter().take(SAMPLE).collect::<Result<Vec<_>, _>>()?;
        let sample =
            Vec::from_iter(sample.iter().map(|record| ids.cells(record).map(str::to_owned).collect()));
        let heading = heading(&sample);
        let names = heading.map_or(&[][..], |at| &sample[at]);
        ids.skipped = heading.map_or(0, |at| at + 1);
        ids.place = ids.choose(names)?;
        Ok(ids)
    }

    /// The ids, which may repeat.
    pub fn all(&self) -> Result<Vec<u64>> {
        let id = |record: &StringRecord| {
            self.records.check_quotes(record)?;
            ids::parse(self.cells(record).nth(self.place).unwrap_or_default())
        };
        let in_line = |record| id(&record).with_context(|| format!("line {}", self.records.line(&record)));
        self.rows().map(|record| in_line(record?)).collect()
    }

    /// The ids, no two alike.
    pub fn distinct(&self) -> Result<Vec<u64>> {
        let ids = self.all()?;
        let line = |row| self.rows().flatten().nth(row).map_or(0, |record| self.records.line(&record));
        let mut row_of = HashMap::with_capacity(ids.len());
        for (row, &id) in ids.iter().enumerate() {
            if let Some(first) = row_of.insert(id, row) {
                bail!("line {} (row {row}) repeats id {id} of line {} (row {first})", line(row), line(first));
            }
        }
        Ok(ids)
    }

    /// The column whose heading says that it has the ids, or else the only one of whole numbers.
    fn choose(&self, names: &[String]) -> Result<usize> {
        let tallies = self.tallies()?;
        // A heading such as `doc id` above a lone column is not split.
        if tallies.len() <= 1 {
            return Ok(0);
        }
        let named = |fits: fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|&at| fits(&names[at])));
        let ends_in_id = |name: &str| names_ids(name) && name.trim_end_matches('s').ends_with(['d', 'D']);
        let is_index = |at: usize| names.get(at).is_some_and(|name| name.is_empty());
        let is_whole = |at: usize| tallies[at].wholes > tallies[at].texts && !tallies[at].has_fraction;
        let whole = (0..tallies.len()).filter(|&at| is_whole(at) && !is_index(at)).collect();
        let candidates = [named(is_usual_id), named(ends_in_id), whole].into_iter().find(|it| !it.is_empty());
        let candidates = candidates.unwrap_or(vec![0]);
        if let [only] = candidates[..] {
            return Ok(only);
        }
        let name = |&at: &usize| names.get(at).cloned().unwrap_or(at.to_string());
        let is_wide = |record: &StringRecord| self.cells(record).nth(candidates[1]).is_some();
        let example = self.rows().flatten().find(is_wide).unwrap_or_default();
        let cells = Vec::from_iter(&example).join(&char::from(self.records.separator).to_string());
        bail!(
            "line {} has {}, so the ids could be in any of the columns {}: \
             put one id on each line, in plain digits, or head their column with `id`",
            self.records.line(&example),
            quoted(&cells),
            list(&Vec::from_iter(candidates.iter().map(name)))
        )
    }

    fn tallies(&self) -> Result<Vec<Tally>> {
        let mut tallies = Vec::new();
        for record in self.rows() {
            for (at, cell) in self.cells(&record?).enumerate().filter(|(_, cell)| !cell.is_empty()) {
                tallies.resize(tallies.len().max(at + 1), Tally::default());
                match cell.parse::<f64>() {
                    Ok(value) if value.fract() == 0.0 => tallies[at].wholes += 1,
                    Ok(value) if value.is_finite() => tallies[at].has_fraction = true,
                    _ => tallies[at].texts += 1,
                }
            }
        }
        Ok(tallies)
    }

    fn rows(&self) -> impl Iterator<Item = csv::Result<StringRecord>> {
        self.records.iter().skip(self.skipped)
    }

    /// Spaces may also pad a column, so several count as one.
    fn cells<'r>(&self, record: &'r StringRecord) -> impl Iterator<Item = &'r str> + use<'r> {
        let is_padded = self.records.separator == b' ';
        record.iter().filter(move |cell| !(is_padded && cell.is_empty()))
    }
}

/// Which of the first records is the heading. One that does not speak of ids needs several names, and rows below.
fn heading(sample: &[Vec<String>]) -> Option<usize> {
    let is_value =
        |cell: &String| cell.parse::<f64>().is_ok() || cell.starts_with(|c: char| c.is_ascii_digit());
    let above = sample.iter().take_while(|cells| !cells.iter().any(is_value)).count();
    let named = sample[..above].iter().rposition(|cells| cells.iter().any(|cell| names_ids(cell)));
    let first = sample.first()?;
    let has_names = above == 1 && first.len() > 1 && sample.len() > 1;
    // pandas heads its index with nothing, and a series that has no name with 0.
    named.or((has_names || *first == ["", "0"]).then_some(0))
}
