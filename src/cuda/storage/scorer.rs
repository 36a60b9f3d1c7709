//! What a walk reads to measure a row, and the kernels that read it.

use super::precision::Precision;
use crate::cuda::kernels::{Kernel, LINE};
use crate::types::{ElementType, Metric};

/// What a walk reads to measure a row; see `kernels/distance/scorers.cuh`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scorer {
    Raw,
    Nibbles,
    Bytes,
    Rows,
}

impl Scorer {
    pub fn reads_raw_rows(element: ElementType, metric: Metric) -> bool {
        element.bytes() == 1 && metric == Metric::SquaredL2
    }

    pub fn of(precision: Precision) -> Self {
        match precision {
            Precision::Nibbles => Self::Nibbles,
            Precision::Bytes => Self::Bytes,
            Precision::Floats => Self::Rows,
        }
    }

    pub fn code_bits(self) -> Option<u32> {
        match self {
            Self::Nibbles => Some(4),
            Self::Bytes => Some(8),
            Self::Raw | Self::Rows => None,
        }
    }

    /// The scan of the same bytes. Rows of floats have none.
    pub fn scan_kernel(self, element: ElementType) -> Option<Kernel> {
        match self {
            Self::Raw if element == ElementType::Bit => Some(Kernel::ScanBits),
            Self::Raw => Some(Kernel::ScanRaw),
            Self::Nibbles => Some(Kernel::ScanNibbles),
            Self::Bytes => Some(Kernel::ScanBytes),
            Self::Rows => None,
        }
    }

    /// The warp walk and the block walk that suit rows or codes of `stride` bytes.
    pub fn kernels(self, element: ElementType, stride: usize) -> (Kernel, Kernel) {
        let whole_lines = stride.is_multiple_of(LINE);
        match self {
            Self::Raw if stride < LINE => (Kernel::WarpWalkRaw64, Kernel::BlockWalkRaw192),
            Self::Raw if stride == 3 * LINE / 2 && element == ElementType::Bit => {
                (Kernel::WarpWalkBits192, Kernel::BlockWalkRaw192)
            }
            Self::Raw if !whole_lines => (Kernel::WarpWalkRaw192, Kernel::BlockWalkRaw192),
            Self::Raw if element != ElementType::U8 => (Kernel::WarpWalkRaw128, Kernel::BlockWalkRaw128),
            Self::Raw => (Kernel::WarpWalkUnsigned128, Kernel::BlockWalkUnsigned128),
            Self::Nibbles if stride.is_multiple_of(3 * LINE) => {
                (Kernel::WarpWalkNibbles384, Kernel::BlockWalkNibbles384)
            }
            Self::Nibbles if whole_lines => (Kernel::WarpWalkNibbles128, Kernel::BlockWalkNibbles128),
            Self::Nibbles => (Kernel::WarpWalkNibbles192, Kernel::BlockWalkNibbles192),
            Self::Bytes => (Kernel::WarpWalkBytes, Kernel::BlockWalkBytes),
            Self::Rows => (Kernel::WarpWalkRows, Kernel::BlockWalkRows),
        }
    }
}
