//! The sizes that a short code may have, and which of them suits the rows. `kernels/storage/projection.cuh`
//! explains such codes.

use super::frame::padded_dim;
use super::precision::Precision;
use crate::cuda::kernels::{FACTORS_BYTES, LINE, Projection};
use crate::cuda::runtime::DeviceBuffer;

/// The most error, as a share of the gap, for all but the worst twentieth of the sample. It is less than whole
/// codes may have, since queries unlike the rows lose more by a tail than by rounding.
const TOLERATED: f64 = 0.45;

/// Edges that are chosen with twice the error lead a walk as well.
const TOLERATED_IN_EDGES: f64 = 1.0;

/// A scan must measure all rows that seem nearer than the k-th. That is 20 times `k`, if they seem this many gaps
/// nearer than they are.
const MOST_SHIFT: f64 = 2.5;

/// A shorter code for choosing edges would leave the tensor cores waiting.
const LEAST_LINKING_BYTES: usize = 2 * LINE;
const MOST_BYTES: usize = 4 * LINE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ShortCode {
    pub bytes: usize,
    /// Nibbles or bytes.
    pub precision: Precision,
}

/// A projection on the device.
pub(crate) struct Axes {
    pub code: ShortCode,
    pub projection: Projection,
    /// Where kernels find that.
    pub address: u64,
    pub _memory: DeviceBuffer,
}

/// What a code does to the distances from sampled rows to their neighbours, in gaps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Misfit {
    /// Their standard error, for all but the worst twentieth of the rows.
    pub error: f64,
    /// How much too short they are, for the median row.
    pub shift: f64,
}

impl ShortCode {
    /// Those that save a third of a whole code of that `precision`, shortest first.
    pub fn for_walks(dim: usize, precision: Precision) -> Vec<Self> {
        let whole = precision.code_bits().map_or(0, |bits| padded_dim(dim) * bits as usize / 8);
        Self::all(dim).filter(|code| 3 * code.bytes <= 2 * whole && code.precision >= precision).collect()
    }

    /// Those from which edges may be chosen, shortest first.
    pub fn for_edges(dim: usize) -> Vec<Self> {
        let sizes = LEAST_LINKING_BYTES..padded_dim(dim);
        Self::all(dim)
            .filter(|code| code.precision == Precision::Bytes && sizes.contains(&code.bytes))
            .collect()
    }

    fn all(dim: usize) -> impl Iterator<Item = Self> {
        let of_size =
            |bytes| [Precision::Nibbles, Precision::Bytes].map(|precision| Self { bytes, precision });
        let codes = (LINE..=MOST_BYTES).step_by(LINE / 2).flat_map(of_size);
        codes.filter(move |code| code.values().is_multiple_of(128) && code.axes() < dim)
    }

    pub fn bits(self) -> u32 {
        if self.precision == Precision::Nibbles { 4 } else { 8 }
    }

    pub fn values(self) -> usize {
        self.bytes * 8 / self.bits() as usize
    }

    /// Whether a value's place is left to the factors. Nibbles lie in two halves, which share their bytes.
    pub fn is_spare(self, value: usize) -> bool {
        value % self.bytes >= self.bytes - FACTORS_BYTES
    }

    /// The principal axes that it keeps: one more is the tail's.
    pub fn axes(self) -> usize {
        (self.bytes - FACTORS_BYTES) * 8 / self.bits() as usize - 1
    }
}

impl Misfit {
    pub fn suits_walks(self) -> bool {
        self.error <= TOLERATED && self.shift <= MOST_SHIFT
    }

    pub fn suits_edges(self) -> bool {
        self.error <= TOLERATED_IN_EDGES
    }
}

#[cfg(test)]
mod tests {
    use super::Precision::{Bytes, Floats, Nibbles};
    use super::*;

    #[test]
    fn only_codes_that_save_a_third_are_tried() {
        let sizes = |dim, precision| {
            Vec::from_iter(
                ShortCode::for_walks(dim, precision).into_iter().map(|code| (code.bytes, code.axes())),
            )
        };
        assert_eq!(sizes(256, Nibbles), []);
        assert_eq!(sizes(384, Nibbles), [(128, 239), (128, 119)]);
        assert_eq!(sizes(768, Nibbles), [(128, 239), (128, 119), (192, 367), (256, 495), (256, 247)]);
        assert_eq!(sizes(384, Bytes), [(128, 119), (256, 247)]);
        assert_eq!(sizes(8192, Floats), []);
        for code in ShortCode::all(8192) {
            assert_eq!((0..code.values()).filter(|&value| !code.is_spare(value)).count(), code.axes() + 1);
        }
    }
}
