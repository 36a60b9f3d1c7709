//! FAISS's files. An index is a tag, a header and its own fields, among which may be other whole indexes.
//! An array is a count and then its items.

mod flat;
mod header;
mod hnsw;
mod ivf;
mod kinds;
mod read;
mod write;

pub(crate) use read::{read, recognises};
pub(crate) use write::{check_ids, write};
