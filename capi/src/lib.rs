//! The C interface of warpwalk, over its public API. cargo-c builds it, and writes the header from these doc comments.
//!
//! The top of that header, in `cbindgen.toml`, is the safety contract of every function. A handle crosses as an
//! `Option` of a reference or a box, which has the layout of a C pointer.

mod arguments;
mod attributes;
mod build;
mod doctor;
mod error;
mod files;
mod filter;
mod index;
mod options;
mod rows;
mod search;
mod search_options;
mod stream;
mod writes;

// cargo-c writes the header only when the crate is compiled, so a change to this file must cause that.
const _: &str = include_str!("../cbindgen.toml");
