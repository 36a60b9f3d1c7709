//! How the distance between two rows is measured.

use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};

/// A measure of distance. Smaller is nearer under every one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The sum of squared differences, written `l2`.
    #[default]
    SquaredL2,
    /// One minus the cosine of the angle, written `cosine`. A zero row is at 1 from every row.
    Cosine,
    /// The inner product, negated, written `ip`.
    InnerProduct,
    /// The number of bits that differ, written `hamming`. Rows are `u8`, with eight bits in each, and a dimension
    /// counts those bytes: at most 1,024.
    Hamming,
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::SquaredL2 => "l2",
            Self::Cosine => "cosine",
            Self::InnerProduct => "ip",
            Self::Hamming => "hamming",
        })
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "l2" => Ok(Self::SquaredL2),
            "cosine" => Ok(Self::Cosine),
            "ip" => Ok(Self::InnerProduct),
            "hamming" => Ok(Self::Hamming),
            _ => Err(Error::invalid(format!("unknown metric {name:?}: use l2, cosine, ip or hamming"))),
        }
    }
}
