//! The rule by which every list is chosen: Vamana's robust pruning (Subramanya et al., NeurIPS 2019).
//!
//! Candidates are taken nearest first, and one that a kept row occludes is skipped. A strict first pass spreads
//! the edges over all directions, and a second with a larger alpha fills the list with near rows.

/// The alpha of the first pass.
pub(crate) const STRICT: f32 = 1.0;

/// The alpha of the second pass, over the candidates that a walk has found, as on the CPU.
pub(crate) const WALK_ALPHA: f32 = 1.2;

/// The same, over the nearest rows in nearby cells, as on a GPU. Less leaves edges unused, and more gains
/// nothing.
pub(crate) const CELLS_ALPHA: f32 = 1.3;

/// A list that has lost edges tries this many candidates for each, nearest first, and otherwise stays short,
pub(crate) const TRIES_A_PLACE: usize = 6;
/// unless it would then have fewer edges than this. Removal after removal would otherwise thin the graph out.
pub(crate) const SHORT_LIST: usize = 24;

/// Whether a kept row is so much nearer to a candidate than the list's owner is, that it leads there anyway.
/// The distances are squared.
pub(crate) fn occludes(alpha: f32, from_kept: f32, from_owner: f32) -> bool {
    alpha * from_kept < from_owner
}
