//! One name in `--attributes`.

use std::str::FromStr;

use anyhow::{Result, ensure};
use warpwalk::AttributeType;

pub const TYPES: [(&str, AttributeType); 4] = [
    ("integer", AttributeType::Integer),
    ("float", AttributeType::Float),
    ("string", AttributeType::String),
    ("tags", AttributeType::Tags),
];

/// `NAME` or `NAME:TYPE`.
#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub kind: Option<AttributeType>,
}

impl FromStr for Wanted {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let typed = text.rsplit_once(':').and_then(|(name, kind)| {
            TYPES
                .iter()
                .find(|known| known.0.eq_ignore_ascii_case(kind.trim()))
                .map(|known| (name, Some(known.1)))
        });
        let (name, kind) = typed.unwrap_or((text, None));
        ensure!(!name.trim().is_empty(), "an attribute needs a name");
        Ok(Self { name: name.trim().to_owned(), kind })
    }
}
