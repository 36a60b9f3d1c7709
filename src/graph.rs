//! The fixed-degree graph. Its nodes are slots: places in the index's own order of rows.

/// Edges a slot has room for: one for each lane of a warp.
pub(crate) const DEGREE: usize = 32;

/// Fills the end of a list with fewer than [`DEGREE`] edges.
pub(crate) const NO_EDGE: u32 = u32::MAX;

/// Search keys hold a slot and one flag in 32 bits.
pub(crate) const MAX_ROWS: usize = i32::MAX as usize;

/// The most slots a walk may choose its start from.
pub(crate) const MAX_ENTRIES: usize = 16_384;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Graph {
    /// [`DEGREE`] for each slot: distinct other slots, then [`NO_EDGE`].
    pub edges: Vec<u32>,
    /// Slots spread over the data, in rising order; a walk starts at those nearest its query.
    /// Empty only when the index is.
    pub entries: Vec<u32>,
}

/// Entries for `rows` slots. Near rows have near slots, so even steps cover the data evenly.
pub(crate) fn spread_entries(rows: usize) -> Vec<u32> {
    let count = rows.div_ceil(16).min(1024);
    (0..count).map(|i| ((2 * i + 1) * rows / (2 * count)) as u32).collect()
}
