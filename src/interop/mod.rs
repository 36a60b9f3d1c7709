//! The index files of other libraries: cuVS's CAGRA, FAISS and hnswlib in, and the last two out.

mod adopt;
mod cagra;
mod export;
mod faiss;
mod foreign;
mod hierarchy;
mod hnswlib;
mod import;
mod input;
mod levels;
mod point;
mod products;
mod prune;

pub use import::ImportOptions;
