//! Surveys a table's columns, and chooses those that make the vector.

use anyhow::{Result, bail, ensure};

use super::cell::{self, Kind};
use super::grid::Grid;
use super::series;
use crate::readers::choice::{Choice, find, names_ids, quoted};
use crate::readers::thousands::may_be_thousands;

pub enum Vector {
    /// A list in one column.
    Cell(usize),
    /// A number in each of these columns.
    Columns(Vec<usize>),
}

#[derive(Clone, Default)]
struct Tally {
    texts: usize,
    numbers: usize,
    lists: usize,
    has_point: bool,
    /// The first number with a comma in it.
    comma: Option<String>,
    has_sure_decimal_comma: bool,
}

pub struct Survey<'a> {
    names: &'a [String],
    tallies: Vec<Tally>,
    pub ends_in_total: bool,
}

impl<'a> Survey<'a> {
    pub fn new(grid: &'a Grid) -> Result<Self> {
        let mut tallies = vec![Tally::default(); grid.names.len()];
        let mut ends_in_total = None;
        grid.for_each_row(|record| {
            tallies.iter_mut().zip(record).for_each(|(tally, cell)| tally.count(cell));
            ends_in_total = Some(record.iter().any(|cell| cell.eq_ignore_ascii_case("total")));
            Ok(())
        })?;
        let Some(ends_in_total) = ends_in_total else { bail!("it has a header but no rows") };
        Ok(Self { names: &grid.names, tallies, ends_in_total })
    }

    pub fn choose(&self, choice: &Choice, id_place: Option<usize>, attributes: &[usize]) -> Result<Vector> {
        let names = self.names;
        if let Some(wanted) = choice.column {
            let places = named(names, wanted)?;
            ensure!(id_place.is_none_or(|at| !places.contains(&at)), "--column includes the column of ids");
            return Ok(match places[..] {
                [only] if self.tallies[only].kind() != Kind::Number => Vector::Cell(only),
                _ => Vector::Columns(places),
            });
        }
        let others = || {
            (0..names.len())
                .filter(|&at| Some(at) != id_place && !attributes.contains(&at) && !names_ids(&names[at]))
        };
        let of_kind = |kind| others().filter(|&at| self.tallies[at].kind() == kind).collect::<Vec<_>>();
        let lists = of_kind(Kind::List);
        let numbers = of_kind(Kind::Number);
        let stem = series::commonest_stem(numbers.iter().map(|&at| &names[at]));
        if let (Some(_), [list, ..], [first, .., last]) = (stem, &lists[..], &numbers[..]) {
            let [list, first, last] = [list, first, last].map(|&at| &names[at]);
            bail!("the vectors could be '{list}' or '{first}..{last}': choose with --column");
        }
        if !lists.is_empty() || numbers.is_empty() {
            return choice.vectors_among(names, &lists).map(Vector::Cell);
        }
        // A column of the series is a dimension whatever it holds, so that a spoilt one is an error.
        let in_series = |at: usize| stem.is_some() && series::stem(&names[at]) == stem;
        let is_word = |at: usize| names[at].parse::<usize>().is_ok() && self.tallies[at].kind() == Kind::Text;
        let is_dimension =
            |&at: &usize| self.tallies[at].kind() == Kind::Number || (in_series(at) && !is_word(at));
        Ok(Vector::Columns(others().filter(is_dimension).collect()))
    }

    pub fn has_decimal_commas(&self, vector: &Vector) -> Result<bool> {
        let Vector::Columns(places) = vector else { return Ok(false) };
        let tallies = || places.iter().map(|&at| &self.tallies[at]);
        let Some(example) = tallies().find_map(|tally| tally.comma.as_deref()) else { return Ok(false) };
        // Among decimal points, a comma is an error, which names its line.
        if tallies().any(|tally| tally.has_point) {
            return Ok(false);
        }
        ensure!(
            tallies().any(|tally| tally.has_sure_decimal_comma),
            "the comma in {} may mark decimals or thousands: save it with decimal points only",
            quoted(example)
        );
        Ok(true)
    }
}

impl Tally {
    fn count(&mut self, cell: &str) {
        match cell::kind(cell) {
            Kind::Empty => {}
            Kind::Text => self.texts += 1,
            Kind::List => self.lists += 1,
            Kind::Number if cell.contains(',') => {
                self.numbers += 1;
                self.comma.get_or_insert_with(|| cell.to_owned());
                self.has_sure_decimal_comma |= !may_be_thousands(cell);
            }
            Kind::Number => {
                self.numbers += 1;
                self.has_point |= cell.contains('.');
            }
        }
    }

    /// What most cells hold, so that a stray one is an error and does not hide its column.
    fn kind(&self) -> Kind {
        let counts = [(Kind::Text, self.texts), (Kind::List, self.lists), (Kind::Number, self.numbers)];
        let most = counts.into_iter().filter(|&(_, count)| count > 0).max_by_key(|&(_, count)| count);
        most.map_or(Kind::Empty, |(kind, _)| kind)
    }
}

/// The columns that `wanted` names: one, or several as in `a,b,first..last`.
pub fn named(names: &[String], wanted: &str) -> Result<Vec<usize>> {
    if let Ok(only) = find(names, wanted) {
        return Ok(vec![only]);
    }
    let mut places = Vec::new();
    for part in wanted.split(',') {
        let (first, last) = part.split_once("..").unwrap_or((part, part));
        let range = find(names, first)?..=find(names, last)?;
        ensure!(!range.is_empty(), "column {first:?} comes after {last:?}");
        places.extend(range);
    }
    Ok(places)
}
