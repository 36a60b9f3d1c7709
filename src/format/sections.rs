//! Which sections a file has.

use super::container::Tag;

#[cfg(target_endian = "big")]
compile_error!("index files are little-endian, and are read straight into memory");

pub(crate) const HEAD: Tag = *b"HEAD";
pub(crate) const ROWS: Tag = *b"ROWS";
pub(crate) const IDS: Tag = *b"IDS ";
pub(crate) const EDGES: Tag = *b"EDGE";
pub(crate) const ENTRIES: Tag = *b"ENTR";

/// Format 1 has none.
pub(crate) const SUMS: Tag = *b"SUMS";

/// Each of these is left out when it has nothing to say.
pub(crate) const REMOVED: Tag = *b"GONE";
pub(crate) const VACANT: Tag = *b"FREE";
pub(crate) const GROWN: Tag = *b"GROW";
pub(crate) const TUNED: Tag = *b"TUNE";
pub(crate) const SCHEMA: Tag = *b"COLS";
pub(crate) const ATTRIBUTES: Tag = *b"ATTR";

pub(crate) const KNOWN: [Tag; 12] =
    [HEAD, ROWS, IDS, EDGES, ENTRIES, SUMS, REMOVED, VACANT, GROWN, TUNED, SCHEMA, ATTRIBUTES];
