//! Rows for code that reads them one by one, in loops too hot to return an error.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::disk::DiskRows;
use super::pages::prefetch;
use super::table::Table;
use crate::types::{Error, RowType, Vectors};

#[derive(Clone, Copy)]
pub(crate) enum RowSet<'a> {
    Memory(Vectors<'a>),
    Shared(RowType, &'a Table<u8>),
    /// A row that cannot be read passes for zeros, and leaves its error for the call to end with.
    Disk(&'a DiskRows, &'a OnceLock<Error>),
}

impl<'a> RowSet<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Memory(rows) => rows.len(),
            Self::Shared(_, table) => table.len(),
            Self::Disk(rows, _) => rows.len(),
        }
    }

    pub fn dim(&self) -> usize {
        match self {
            Self::Memory(rows) => rows.dim(),
            Self::Shared(row_type, _) => row_type.dim,
            Self::Disk(rows, _) => rows.row_type().dim,
        }
    }

    pub fn wide_row(&self, row: usize) -> Cow<'a, [f32]> {
        match self {
            Self::Memory(rows) => rows.wide_row(row),
            Self::Shared(row_type, table) => row_type.view(table.at(row)).wide_row(0),
            Self::Disk(rows, fault) => {
                let row_type = rows.row_type();
                let mut room = vec![0f32; row_type.dim];
                let bytes = &mut bytemuck::cast_slice_mut(&mut room)[..row_type.bytes()];
                if let Err(error) = rows.read(row, bytes) {
                    fault.get_or_init(|| error);
                    bytes.fill(0);
                }
                row_type.view(bytes).wide_row(0).into_owned().into()
            }
        }
    }

    pub fn prefetch(&self, row: usize) {
        match self {
            Self::Memory(rows) => prefetch(rows.slice(row..row + 1).bytes()),
            Self::Shared(_, table) => prefetch(table.at(row)),
            Self::Disk(rows, _) => rows.prefetch(row),
        }
    }
}
