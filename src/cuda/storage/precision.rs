//! How short a code may be, for a given sensitivity of the data to coding error.

use super::frame::padded_dim;

/// Rounding error as a share of a point's length: of a 4-bit row, and of two 8-bit codes together.
const NIBBLE_ERROR: f64 = 0.107;
const BYTE_ERROR: f64 = 0.011;

/// The most error, as a share of the gap, for all but the worst twentieth of the sample.
const TOLERATED: f64 = 0.6;

/// The shortest form of a row that still tells its neighbours apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    Nibbles,
    Bytes,
    Floats,
}

impl Precision {
    pub fn tolerating(sensitivity: f64) -> Self {
        let codes = [Self::Nibbles, Self::Bytes];
        codes.into_iter().find(|code| sensitivity * code.error() <= TOLERATED).unwrap_or(Self::Floats)
    }

    pub fn code_bits(self) -> Option<u32> {
        match self {
            Self::Nibbles => Some(4),
            Self::Bytes => Some(8),
            Self::Floats => None,
        }
    }

    /// The rounding error, as a share of a point's length.
    pub fn error(self) -> f64 {
        match self {
            Self::Nibbles => NIBBLE_ERROR,
            Self::Bytes => BYTE_ERROR,
            Self::Floats => 0.0,
        }
    }

    /// The values, and the bits of each, in the codes from which edges are chosen.
    pub fn linking_code(self, dim: usize) -> (usize, u32) {
        if self == Self::Floats { (dim.next_multiple_of(32), 32) } else { (padded_dim(dim), 8) }
    }
}
