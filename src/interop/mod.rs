//! The index files of other libraries: cuVS's CAGRA and hnswlib in, and hnswlib out.

mod adopt;
mod cagra;
mod export;
mod foreign;
mod hnswlib;
mod import;
mod input;
mod levels;
mod point;
mod prune;

pub use import::ImportOptions;
