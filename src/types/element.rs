//! The types that a row's values may have.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

use super::error::{Error, Result};

/// The type of the values in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// `f32`.
    F32,
    /// IEEE half precision, [`f16`](struct@f16).
    F16,
    /// `i8`.
    I8,
    /// `u8`.
    U8,
    /// The high half of an `f32`, [`bf16`](struct@bf16): its range, with 8 bits of precision.
    Bf16,
    /// 0 or 1, eight to a byte. Inside the crate, an index under the Hamming distance is one of these under squared L2.
    /// Callers give and get those bytes as `u8`.
    #[doc(hidden)]
    Bit,
}

impl ElementType {
    /// Of a value, or of the byte that holds several.
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8 | Self::U8 | Self::Bit => 1,
        }
    }

    /// How many times [`bytes`](Self::bytes) a row of `dim` values takes.
    pub(crate) fn units(self, dim: usize) -> usize {
        if self == Self::Bit { dim / 8 } else { dim }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::I8 => "i8",
            Self::U8 => "u8",
            Self::Bf16 => "bf16",
            Self::Bit => "bit",
        })
    }
}

impl FromStr for ElementType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::F32, Self::F16, Self::Bf16, Self::I8, Self::U8].into_iter();
        all.find(|element| element.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::invalid(format!("unknown element type {name:?}: use f32, f16, bf16, i8 or u8"))
        })
    }
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const TYPE: super::ElementType;
    }
}

/// A type that rows can be made of: `f32`, [`f16`](struct@f16), [`bf16`](struct@bf16), `i8` or `u8`.
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($rust:ty => $tag:ident),*) => {$(
        impl Element for $rust {}
        impl sealed::Sealed for $rust {
            const TYPE: ElementType = ElementType::$tag;
        }
    )*};
}
elements!(f32 => F32, f16 => F16, bf16 => Bf16, i8 => I8, u8 => U8);
