//! GPU nearest-neighbour search: a graph index that any number of threads search at once.

mod calibrate;
mod contents;
mod cpu;
mod cuda;
mod device;
mod directory;
mod doctor;
mod error;
mod files;
mod filter;
mod format;
pub mod gpu;
mod graph;
mod index;
mod metric;
mod neighbors;
mod options;
mod peers;
mod plan;
mod published;
mod questions;
mod selection;
mod snapshot;
mod spares;
mod store;
mod sync;
mod tenants;
mod trace;
mod tune;
mod vectors;
mod verify;
mod writer_threads;
mod writes;

pub use device::{Backend, Device};
pub use doctor::{Diagnosis, Problem, Stack, Status, doctor};
pub use error::{Advice, DriverFailure, Error, ErrorKind, Result, Shortfall};
pub use filter::Filter;
pub use half::f16;
pub use index::{Index, Info};
pub use metric::Metric;
pub use neighbors::Neighbors;
pub use options::{BuildOptions, LoadOptions, SearchOptions};
pub use peers::ImportOptions;
pub use plan::Plan;
pub use tune::Tuning;
pub use vectors::{Element, ElementType, Vectors};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
