//! How rows, codes and edges lie in host memory.

mod append_only;
mod codes;
mod pages;
mod simd;
mod stored;

pub(crate) use codes::{Codes, Scale, encode};
pub(crate) use pages::huge_pages;
pub(crate) use simd::{dots, prefetch};
pub(crate) use stored::Stored;
