//! Where the host keeps what slots hold: full rows, in memory or in a file, and their attributes.

mod columns;
mod dictionary;
mod disk;
mod host_rows;
mod pages;
mod permute;
mod row_set;
mod table;

pub(crate) use columns::{Column, Columns};
pub(crate) use disk::{DiskRows, row_sum};
pub(crate) use host_rows::{HostRows, in_valid_chunks};
pub(crate) use pages::{huge_pages, prefetch};
pub(crate) use row_set::RowSet;
pub(crate) use table::Table;
