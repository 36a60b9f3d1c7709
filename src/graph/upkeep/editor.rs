//! What upkeep needs of a back end.

use crate::graph::adjacency::EdgeLists;
use crate::graph::catalog::Catalog;
use crate::types::Result;
use crate::util::SlotSet;

/// The next snapshot, while a write makes it.
pub(crate) trait Editor {
    fn catalog(&self) -> &Catalog;

    fn entries(&self) -> &[u32];

    fn hubs(&self) -> Vec<u32>;

    /// They are distinct, none is an entry yet, and there is room for them.
    fn add_entries(&mut self, slots: Vec<u32>) -> Result<()>;

    /// Drops the entries and hubs that are `doomed`. Of `heirs`, their live neighbours, those that walks then miss
    /// take their place.
    fn retire_starts(&mut self, doomed: &SlotSet, heirs: &[u32]) -> Result<()>;

    /// `slots` rise.
    fn lists(&self, slots: Vec<u32>) -> Result<EdgeLists>;

    fn set_lists(&mut self, lists: &EdgeLists) -> Result<()>;

    /// In the list of each of `slots`, which rise, drops the edges whose places are set in its mask, and no other.
    /// Live neighbours of their targets fill as many places as pruning would let them. Gives each list's length.
    fn bypass(&mut self, slots: &[u32], masks: &[u32]) -> Result<Vec<u32>>;
}
