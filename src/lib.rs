//! GPU nearest-neighbour search: a graph index that any number of threads search at once.
//!
//! The kernels are embedded, so a host needs only the NVIDIA driver. With no GPU, the same index runs on the
//! CPU. A GPU that is present but broken is an error, never a silent fall-back.
//!
//! ```
//! use warpwalk::{BuildOptions, Filter, Index, LoadOptions, Metric, SearchOptions, Vectors};
//!
//! // Rows lie one after another. Here there are three, of two values, with the ids 0, 1 and 2.
//! let rows = [0.0f32, 0.0, 1.0, 0.0, 5.0, 5.0];
//! let index = Index::build(Vectors::new(&rows, 2)?, &BuildOptions::new(Metric::SquaredL2))?;
//!
//! // Smaller is nearer under every metric, and distances are exact.
//! let query = Vectors::new(&[1.0f32, 1.0], 2)?;
//! let found = index.search(query, &SearchOptions::new(2))?;
//! assert_eq!(found.ids(0), [1, 0]);
//! assert_eq!(found.distances(0), [1.0, 2.0]);
//!
//! // A write is all or nothing, and searches go on meanwhile. Clones share the index.
//! index.add(&[7], query)?;
//! index.remove(&[1])?;
//! let not_itself = SearchOptions::new(1).filter(&Filter::deny([7]));
//! assert_eq!(index.search(query, &not_itself)?.ids(0), [0]);
//!
//! // What one back end saves, any other loads.
//! let copy = Index::from_bytes(&index.to_bytes()?, &LoadOptions::new())?;
//! assert_eq!(copy.ids()?, [0, 2, 7]);
//! # Ok::<(), warpwalk::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | choose a device, or check one | [`Device`], [`doctor`] |
//! | build from batches, or from more rows than the GPU holds | [`Builder`], [`BuildOptions::rows_on_host`] |
//! | ask for another recall than 0.95 | [`SearchOptions::recall`] |
//! | filter by what rows carry | [`Attributes`], [`col`] |
//! | search from async code | [`Index::search_async`] |
//! | search by radius, or for every row | [`Index::search_radius`], [`Index::knn_graph`] |
//! | search GPU memory on your own stream, or in a CUDA graph | [`gpu`] |
//! | keep an index in a file | [`Index::save`], [`Index::save_changes`], [`Index::load`], [`Index::update_file`] |
//! | move from cuVS or hnswlib | [`Index::import`], [`Index::export_hnswlib`] |
//! | act on a failure | [`Error::kind`], [`Error::advice`] |

mod cpu;
mod cuda;
mod distance;
mod format;
pub mod gpu;
mod graph;
mod index;
mod interop;
mod rows;
mod search;
#[cfg(test)]
mod tests;
mod types;
mod util;

pub use half::{bf16, f16};
pub use index::{
    Builder, Column, Filter, Index, Info, Row, SearchFuture, SearchOptions, Tuning, col, doctor,
};
pub use interop::ImportOptions;
pub use types::{
    Advice, AttributeType, AttributeValue, Attributes, Backend, BuildOptions, Device, Diagnosis,
    DriverFailure, Element, ElementType, Error, ErrorKind, LoadOptions, Metric, Neighbors, Plan, Problem,
    Result, SaveOptions, Shortfall, Stack, Status, Vectors,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
