//! The named values that rows carry beside their vectors.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::error::{Error, Result};
use super::limits::MAX_ATTRIBUTES;

/// What an attribute holds for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttributeType {
    /// An `i64`.
    Integer,
    /// An `f64` that is not NaN.
    Float,
    /// A string.
    String,
    /// A set of strings, which may be empty.
    Tags,
}

impl fmt::Display for AttributeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Integer => "integers",
            Self::Float => "floats",
            Self::String => "strings",
            Self::Tags => "tags",
        })
    }
}

/// One row's value of an attribute, or what a filter compares that with.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AttributeValue {
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// A string.
    String(String),
    /// Distinct strings, sorted.
    Tags(Vec<String>),
}

macro_rules! values_from {
    ($($rust:ty => $variant:ident),*) => {$(
        impl From<$rust> for AttributeValue {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
values_from!(i64 => Integer, i32 => Integer, u32 => Integer, f64 => Float, f32 => Float, &str => String, String => String);

impl fmt::Display for AttributeValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::String(value) => write!(f, "{value:?}"),
            Self::Tags(value) => write!(f, "{value:?}"),
        }
    }
}

/// Named columns, each with a value for every row of a batch. [`col`](crate::col) filters by them.
///
/// ```
/// let attributes = warpwalk::Attributes::new()
///     .strings("tenant", ["acme", "zenith"])
///     .integers("time", [100, 250])
///     .tags("labels", [vec!["new", "sale"], vec![]]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub(crate) columns: Vec<(Arc<str>, Values)>,
}

impl Attributes {
    /// No columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column of integers. An index that has floats under that name converts them.
    pub fn integers(self, name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        self.with(
            name,
            Values::numbers(AttributeType::Integer, values.into_iter().map(integer_key).collect()),
        )
    }

    /// Adds a column of floats.
    pub fn floats(self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(name, Values::numbers(AttributeType::Float, values.into_iter().map(float_key).collect()))
    }

    /// Adds a column of strings.
    pub fn strings(self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(name, Values::texts(AttributeType::String, values.into_iter().map(|value| [value])))
    }

    /// Adds a column with a set of strings for each row.
    pub fn tags(
        self,
        name: &str,
        sets: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Self {
        self.with(name, Values::texts(AttributeType::Tags, sets))
    }

    fn with(mut self, name: &str, values: Values) -> Self {
        self.columns.push((name.into(), values));
        self
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Values> {
        self.columns.iter().find(|(own, _)| &**own == name).map(|(_, values)| values)
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Cow<'_, Self> {
        if self.columns.iter().all(|(_, values)| values.keys.len() == rows.len()) {
            return Cow::Borrowed(self);
        }
        let slice = |values: &Values| {
            let words = |row| {
                values.picks[values.span(row)]
                    .iter()
                    .map(|&pick| &*values.words[pick as usize])
                    .collect::<Vec<_>>()
            };
            match values.kind.is_text() {
                true => Values::texts(values.kind, rows.clone().map(words)),
                false => Values::numbers(values.kind, values.keys[rows.clone()].to_vec()),
            }
        };
        Cow::Owned(Self {
            columns: self.columns.iter().map(|(name, values)| (name.clone(), slice(values))).collect(),
        })
    }

    /// For a batch of `rows` rows, which are numbered from `first`.
    pub(crate) fn check(&self, first: usize, rows: usize) -> Result<()> {
        if self.columns.len() > MAX_ATTRIBUTES {
            let count = self.columns.len();
            return Err(Error::invalid(format!(
                "there are {count} attributes, past the limit of {MAX_ATTRIBUTES}"
            )));
        }
        for (at, (name, values)) in self.columns.iter().enumerate() {
            let is_nan = |&key: &u64| values.kind == AttributeType::Float && float_of(key).is_nan();
            return Err(Error::invalid(if name.is_empty() {
                "an attribute has no name".to_owned()
            } else if self.columns[..at].iter().any(|(earlier, _)| earlier == name) {
                format!("attribute {name:?} is given twice")
            } else if values.keys.len() != rows {
                format!("attribute {name:?} has {} values for {rows} rows", values.keys.len())
            } else if let Some(row) = values.keys.iter().position(is_nan) {
                format!("row {} has NaN for attribute {name:?}", first + row)
            } else {
                continue;
            }));
        }
        Ok(())
    }
}

/// One column of a batch.
#[derive(Clone, Debug)]
pub(crate) struct Values {
    pub kind: AttributeType,
    /// For each row: its number's key, or where its picks end.
    pub keys: Vec<u64>,
    /// Each string of the column, once.
    pub words: Vec<Arc<str>>,
    /// Places in `words`. Those of one row rise.
    pub picks: Vec<u32>,
}

impl Values {
    pub fn numbers(kind: AttributeType, keys: Vec<u64>) -> Self {
        Self { kind, keys, words: Vec::new(), picks: Vec::new() }
    }

    pub fn texts(
        kind: AttributeType,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Self {
        let mut values = Self::numbers(kind, Vec::new());
        let mut places = HashMap::<Arc<str>, u32>::new();
        let mut own = Vec::new();
        for row in rows {
            own.extend(row.into_iter().map(|text| {
                places.get(text.as_ref()).copied().unwrap_or_else(|| {
                    let place = values.words.len() as u32;
                    values.words.push(text.as_ref().into());
                    places.insert(values.words[place as usize].clone(), place);
                    place
                })
            }));
            own.sort_unstable();
            own.dedup();
            values.picks.append(&mut own);
            values.keys.push(values.picks.len() as u64);
        }
        values
    }

    /// The places in `picks` of a row's strings.
    pub fn span(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.keys[before] as usize)..self.keys[row] as usize
    }

    pub fn value(&self, row: usize) -> AttributeValue {
        let texts = || self.picks[self.span(row)].iter().map(|&pick| self.words[pick as usize].to_string());
        match self.kind {
            AttributeType::Integer => AttributeValue::Integer(integer_of(self.keys[row])),
            AttributeType::Float => AttributeValue::Float(float_of(self.keys[row])),
            AttributeType::String => AttributeValue::String(texts().collect()),
            AttributeType::Tags => {
                let mut tags = Vec::from_iter(texts());
                tags.sort_unstable();
                AttributeValue::Tags(tags)
            }
        }
    }
}

impl AttributeType {
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Tags)
    }
}

const SIGN: u64 = 1 << 63;

/// Keys are ordered as their numbers are.
pub(crate) fn integer_key(value: i64) -> u64 {
    value as u64 ^ SIGN
}

pub(crate) fn integer_of(key: u64) -> i64 {
    (key ^ SIGN) as i64
}

/// Both zeros get one key.
pub(crate) fn float_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

pub(crate) fn float_of(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}
