//! When a write rebuilds the index. Each threshold is a fixed share of the slots, so that a rebuild's cost is
//! spread over that many written rows.

/// A rebuild is due once more than one slot in this many is removed,
const SLOTS_A_REMOVED: usize = 12;
/// or appended,
const SLOTS_AN_APPENDED: usize = 3;
/// or coded too coarsely. The rebuild then chooses wider codes.
const SLOTS_A_COARSE: usize = 12;

/// An index as a write would leave it, with no rebuild.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wear {
    pub slots: usize,
    pub removed: usize,
    /// Since the build.
    pub appended: usize,
    /// Of those, the rows that need wider codes than the index has.
    pub coarse: usize,
    /// The rows of this write.
    pub brought: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rebuild {
    NotYet,
    /// It may be put off for lack of memory.
    IfItFits,
    /// The graph is too small to take the rows.
    Now,
}

impl Wear {
    pub fn rebuild(self) -> Rebuild {
        let Self { slots, removed, appended, coarse, brought } = self;
        let shares = [SLOTS_A_REMOVED * removed, SLOTS_AN_APPENDED * appended, SLOTS_A_COARSE * coarse];
        if 2 * brought > slots - brought {
            Rebuild::Now
        } else if shares.iter().any(|&share| share > slots) {
            Rebuild::IfItFits
        } else {
            Rebuild::NotYet
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rebuild::{IfItFits, NotYet, Now};
    use super::*;

    #[test]
    fn each_threshold_is_where_the_manual_says() {
        let table = [
            // Slots, removed, appended, coarse, brought.
            ([0, 0, 0, 0, 0], NotYet),
            ([1200, 100, 0, 0, 0], NotYet),
            ([1200, 101, 0, 0, 0], IfItFits),
            ([1200, 1200, 0, 0, 0], IfItFits),
            ([1200, 0, 400, 0, 1], NotYet),
            ([1200, 0, 401, 0, 1], IfItFits),
            ([1200, 0, 400, 100, 1], NotYet),
            ([1200, 0, 400, 101, 1], IfItFits),
            ([1200, 100, 400, 100, 400], NotYet),
            ([1200, 0, 401, 0, 401], Now),
            ([1200, 401, 401, 0, 401], Now),
            ([1, 0, 1, 0, 1], Now),
        ];
        for ([slots, removed, appended, coarse, brought], expected) in table {
            let wear = Wear { slots, removed, appended, coarse, brought };
            assert_eq!(wear.rebuild(), expected, "{wear:?}");
        }
    }
}
