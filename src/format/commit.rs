//! The commit record, which says what counts of a file.

use bytemuck::{Pod, Zeroable, bytes_of};

/// It follows the preamble. That is within the first sector, so one write replaces it whole.
pub(super) const COMMIT_OFFSET: u64 = 24;

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Commit {
    pub length: u64,
    pub slots: u64,
    pub removed: u64,
    /// The records of changes that follow the sections.
    pub changes: u32,
    /// Not 0 if the start of a change that was never committed may lie past `length`.
    pub is_open: u32,
    /// Of all those records, as one stretch of bytes.
    pub changes_crc: u32,
    pub crc: u32,
}

impl Commit {
    pub fn sealed(self) -> Self {
        Self { crc: crc32fast::hash(&bytes_of(&self)[..std::mem::offset_of!(Self, crc)]), ..self }
    }
}

/// Tells one saved state from another. Its checksums stand for every byte that counts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Fingerprint {
    table_crc: u32,
    commit: Option<Commit>,
}

impl Fingerprint {
    pub(super) fn new(table_crc: u32, commit: Option<Commit>) -> Self {
        Self { table_crc, commit: commit.map(|commit| Commit { is_open: 0, crc: 0, ..commit }) }
    }
}
