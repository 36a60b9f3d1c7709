//! Entry points: the slots from which a walk chooses its start.

/// The most slots a walk may choose its start from.
pub(crate) const MAX_ENTRIES: usize = 16_384;

/// Entries for `rows` slots. Near rows have near slots, so even steps cover the data evenly.
pub(crate) fn spread_entries(rows: usize) -> Vec<u32> {
    let count = spread_count(rows);
    (0..count).map(|i| ((2 * i + 1) * rows / (2 * count)) as u32).collect()
}

/// How many entries cover `rows` rows.
pub(crate) fn spread_count(rows: usize) -> usize {
    rows.div_ceil(16).min(1024)
}
