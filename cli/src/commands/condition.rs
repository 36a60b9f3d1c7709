//! The tests that `--where` takes.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use warpwalk::{AttributeType, AttributeValue, Filter, col};

use crate::readers::{find, list};

/// Of two that start at one place, the longer comes first.
const OPERATORS: [&str; 9] = ["==", "!=", "<=", ">=", "=", "<", ">", " in ", " contains "];

#[derive(Clone)]
pub struct Condition {
    name: String,
    operator: &'static str,
    value: String,
}

impl FromStr for Condition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let places = OPERATORS.into_iter().filter_map(|operator| Some((lower.find(operator)?, operator)));
        let Some((at, operator)) = places.min_by_key(|&(at, _)| at) else {
            bail!("it needs one of =, !=, <, <=, >, >=, in and contains, as in 'time>=100'")
        };
        Ok(Self {
            name: text[..at].trim().to_owned(),
            operator,
            value: text[at + operator.len()..].trim().to_owned(),
        })
    }
}

impl Condition {
    /// The attribute's type says what its value is, so `007` may be a string.
    pub fn filter(&self, attributes: &[(String, AttributeType)]) -> Result<Filter> {
        let names = Vec::from_iter(attributes.iter().map(|(name, _)| name.clone()));
        let unknown = || format!("the index has no attribute {:?}, only {}", self.name, list(&names));
        let (name, kind) = &attributes[find(&names, &self.name).ok().with_context(unknown)?];
        let value = |text: &str| -> Result<AttributeValue> {
            let unquoted =
                ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark));
            match kind {
                AttributeType::String | AttributeType::Tags => {
                    let joins = [" and ", " or ", "&&", "||"]
                        .iter()
                        .any(|word| text.to_ascii_lowercase().contains(word));
                    if joins && unquoted.is_none_or(|inside| inside.contains(&text[..1])) {
                        bail!("give one --where for each test, or put {text} in quotes if it is one value");
                    }
                    Ok(unquoted.unwrap_or(text).into())
                }
                _ => (text
                    .parse::<i64>()
                    .map(Into::into)
                    .or_else(|_| text.parse::<f64>().map(Into::into))
                    .ok())
                .with_context(|| {
                    format!("attribute {name:?} holds {kind}, and cannot be compared with {text:?}")
                }),
            }
        };
        let column = col(name);
        Ok(match self.operator {
            "=" | "==" => column.eq(value(&self.value)?),
            "!=" => column.ne(value(&self.value)?),
            "<" => column.lt(value(&self.value)?),
            "<=" => column.le(value(&self.value)?),
            ">" => column.gt(value(&self.value)?),
            ">=" => column.ge(value(&self.value)?),
            " contains " => column.contains(value(&self.value)?),
            _ => {
                let inside =
                    self.value.strip_prefix(['(', '[']).and_then(|rest| rest.strip_suffix([')', ']']));
                column.is_in(items(inside.unwrap_or(&self.value)).map(value).collect::<Result<Vec<_>>>()?)
            }
        })
    }
}

/// What stands between the commas that are not in quotes.
fn items(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let quoted =
            matches!(first, '"' | '\'').then(|| rest[1..].find(first)).flatten().map_or(0, |end| end + 2);
        let end = rest[quoted..].find(',').map_or(rest.len(), |at| quoted + at);
        let item = rest[..end].trim_end();
        rest = rest.get(end + 1..).unwrap_or_default();
        Some(item)
    })
}
