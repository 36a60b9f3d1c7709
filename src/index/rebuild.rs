//! When a write builds the index anew: only if that costs no more than a few times the rows that it names.

/// A graph of fewer rows than this takes no write that is large beside it.
const SMALL_GRAPH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rebuild {
    No,
    /// Without the memory for it, the write is made as a small one is.
    IfItFits,
    Now,
}

impl Rebuild {
    /// For a write that leaves `kept` of the live rows, takes out `removed`, and has `brought` new ones.
    pub fn of(kept: usize, removed: usize, brought: usize) -> Self {
        match 2 * brought.max(removed) > kept {
            true if kept < SMALL_GRAPH && brought > 0 => Self::Now,
            true => Self::IfItFits,
            false => Self::No,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rebuild::{IfItFits, No, Now};
    use super::*;

    #[test]
    fn each_threshold_is_where_the_manual_says() {
        let table = [
            // Kept, removed, brought.
            ([2, 1, 1], No),
            ([0, 1, 0], IfItFits),
            ([0, 0, 1], Now),
            ([1000, 0, 501], Now),
            ([2000, 1000, 1000], No),
            ([2000, 1001, 0], IfItFits),
            ([2000, 0, 1001], IfItFits),
        ];
        for ([kept, removed, brought], expected) in table {
            assert_eq!(Rebuild::of(kept, removed, brought), expected, "{kept}, {removed}, {brought}");
        }
    }
}
