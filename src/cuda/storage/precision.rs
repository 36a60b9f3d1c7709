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
        match sensitivity {
            _ if sensitivity * NIBBLE_ERROR <= TOLERATED => Self::Nibbles,
            _ if sensitivity * BYTE_ERROR <= TOLERATED => Self::Bytes,
            _ => Self::Floats,
        }
    }

    /// The values, and the bits of each, in the codes from which edges are chosen.
    pub fn linking_code(self, dim: usize) -> (usize, u32) {
        if self == Self::Floats { (dim.next_multiple_of(32), 32) } else { (padded_dim(dim), 8) }
    }
}
