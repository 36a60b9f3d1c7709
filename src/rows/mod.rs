//! Where the host keeps an index's full rows: in memory, or in a file.

mod append_only;
mod disk;
mod host_rows;
mod pages;
mod permute;
mod row_set;

pub(crate) use append_only::AppendOnly;
pub(crate) use disk::{DiskRows, row_sum};
pub(crate) use host_rows::{HostRows, in_valid_chunks};
pub(crate) use pages::{huge_pages, prefetch};
pub(crate) use row_set::RowSet;
