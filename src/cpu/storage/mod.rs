//! The codes that the CPU walks by.

mod codes;
mod simd;

pub(crate) use codes::{Codes, Scale, encode};
pub(crate) use simd::dots;
