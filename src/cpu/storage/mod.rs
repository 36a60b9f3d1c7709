//! The codes that the CPU walks by.

mod codes;
mod simd;

pub(crate) use codes::{Codes, Scale, encode, encode_bits};
pub(crate) use simd::{bit_dots, dots};
