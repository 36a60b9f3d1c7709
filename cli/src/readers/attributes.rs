//! The columns that `--attributes` names. Text has no types, so a column takes the one that most of its cells have.

use anyhow::{Context, Result, anyhow, bail};
use warpwalk::{AttributeType, Attributes};

use super::choice::{find, quoted};
use super::thousands::may_be_thousands;
use super::wanted::{TYPES, Wanted};

#[derive(Clone)]
pub enum Cell {
    /// From a table, so it may be any of the others.
    Untyped(String),
    Integer(i64),
    Float(f64),
    String(String),
    Tags(Vec<String>),
}

impl Cell {
    pub fn whole(number: i128) -> Result<Self> {
        number
            .try_into()
            .map(Self::Integer)
            .map_err(|_| anyhow!("{number} does not fit a signed 64-bit integer"))
    }

    pub fn of_json(json: &str) -> Result<Self> {
        let is_whole = json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        match json {
            "true" | "false" => Ok(Self::Integer((json == "true").into())),
            _ if is_whole => Self::whole(json.parse()?),
            _ => (json.parse().map(Self::Float).ok())
                .or_else(|| serde_json::from_str(json).map(Self::String).ok())
                .or_else(|| serde_json::from_str(json).map(Self::Tags).ok())
                .with_context(|| format!("{} is not a number, a string or a list of strings", quoted(json))),
        }
    }

    fn kind(&self) -> AttributeType {
        match self {
            Self::Integer(_) => AttributeType::Integer,
            Self::Float(_) => AttributeType::Float,
            Self::Tags(_) => AttributeType::Tags,
            Self::Untyped(text) if text.starts_with(['[', '{']) && text.ends_with([']', '}']) => {
                AttributeType::Tags
            }
            // Codes such as 007 are no numbers.
            Self::Untyped(text) if !matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => match text
                .parse::<i128>()
            {
                Ok(_) => AttributeType::Integer,
                Err(_) if text.replace(',', ".").parse().is_ok_and(f64::is_finite) => AttributeType::Float,
                Err(_) => AttributeType::String,
            },
            Self::Untyped(_) | Self::String(_) => AttributeType::String,
        }
    }

    fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            // As pandas writes a column that once had a gap.
            Self::Untyped(text) => text.strip_suffix(".0").unwrap_or(text).parse().ok(),
            _ => None,
        }
    }

    fn float(&self) -> Option<f64> {
        let number = match self {
            Self::Integer(number) => *number as f64,
            Self::Float(number) => *number,
            Self::Untyped(text) if !may_be_thousands(text) => text.replace(',', ".").parse().ok()?,
            _ => return None,
        };
        (!number.is_nan()).then_some(number)
    }

    fn string(&self) -> Option<String> {
        match self {
            Self::Untyped(text) | Self::String(text) => Some(text.clone()),
            Self::Integer(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// In a table, as JSON, Python, NumPy or PostgreSQL prints a list, or with just commas between them.
    fn tags(&self) -> Option<Vec<String>> {
        let text = match self {
            Self::Tags(tags) => return Some(tags.clone()),
            Self::Untyped(text) if text == "set()" => return Some(Vec::new()),
            Self::Untyped(text) => text,
            _ => return None,
        };
        let inside =
            text.strip_prefix(['[', '{']).and_then(|rest| rest.strip_suffix([']', '}'])).unwrap_or(text);
        serde_json::from_str(text).ok().or_else(|| {
            let mut tags = Vec::new();
            let mut rest = inside.trim();
            while let Some(first) = rest.chars().next() {
                let (tag, after) = match first {
                    '"' | '\'' => rest[1..].split_once(first).filter(|(tag, _)| !tag.contains('\\'))?,
                    _ => rest.split_once(',').map_or((rest, ""), |(tag, after)| (tag.trim_end(), after)),
                };
                tags.push(tag.to_owned());
                rest = after.trim_start_matches([',', ' ', '\n']);
            }
            Some(tags)
        })
    }

    fn shown(&self) -> String {
        match self {
            Self::Untyped(text) | Self::String(text) => quoted(text),
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}"),
            Self::Tags(_) => "a list".to_owned(),
        }
    }
}

/// The cells of one attribute, with the type that those of their whole file suggest.
pub struct Cells(Vec<Cell>, AttributeType);

impl Cells {
    pub fn new(cells: Vec<Cell>) -> Self {
        let is_filled = |cell: &&Cell| !matches!(cell, Cell::Untyped(text) if text.is_empty());
        let [integers, floats, strings, tags] =
            TYPES.map(|(_, kind)| cells.iter().filter(is_filled).filter(|cell| cell.kind() == kind).count());
        let number = if floats > 0 { AttributeType::Float } else { AttributeType::Integer };
        let counts =
            [(number, integers + floats), (AttributeType::Tags, tags), (AttributeType::String, strings)];
        let kind =
            counts.into_iter().max_by_key(|count| count.1).map_or(AttributeType::String, |most| most.0);
        Self(cells, kind)
    }

    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        Self(self.0[rows].to_vec(), self.1)
    }
}

/// The attributes of a command. The first batch settles the types that neither the caller nor the index has.
pub struct Schema(Vec<Wanted>);

impl Schema {
    pub fn new(wanted: &[Wanted], of_index: &[(String, AttributeType)]) -> Self {
        let names = Vec::from_iter(of_index.iter().map(|(name, _)| name.clone()));
        let settled = |wanted: &Wanted| match find(&names, &wanted.name) {
            Ok(at) => Wanted { name: names[at].clone(), kind: wanted.kind.or(Some(of_index[at].1)) },
            Err(_) => wanted.clone(),
        };
        Self(wanted.iter().map(settled).collect())
    }

    /// Errors number the rows from `first`.
    pub fn convert(&mut self, columns: &[Cells], first: usize) -> Result<Attributes> {
        let mut attributes = Attributes::new();
        for (Wanted { name, kind }, Cells(cells, likely)) in self.0.iter_mut().zip(columns) {
            let column = Typed { name, kind: *kind.get_or_insert(*likely), cells, first };
            attributes = match column.kind {
                AttributeType::Integer => attributes.integers(name, column.all(Cell::integer)?),
                AttributeType::Float => attributes.floats(name, column.all(Cell::float)?),
                AttributeType::String => attributes.strings(name, column.all(Cell::string)?),
                _ => attributes.tags(name, column.all(Cell::tags)?),
            };
        }
        Ok(attributes)
    }
}

struct Typed<'a> {
    name: &'a str,
    kind: AttributeType,
    cells: &'a [Cell],
    first: usize,
}

impl Typed<'_> {
    fn all<T>(&self, convert: fn(&Cell) -> Option<T>) -> Result<Vec<T>> {
        let Self { name, kind, .. } = self;
        let one = |(row, cell): (usize, &Cell)| match convert(cell) {
            Some(value) => Ok(value),
            None => bail!(
                "row {row} has {} for attribute {name:?}, which holds {kind} \
                 (build --attributes also takes {name}:integer, :float, :string or :tags)",
                cell.shown()
            ),
        };
        (self.first..).zip(self.cells).map(one).collect()
    }
}
