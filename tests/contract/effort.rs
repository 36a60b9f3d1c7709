//! Checks of the graph at a pinned effort. A default search works as hard as it must, up to a scan, so even a
//! bad graph gives it the recall.

use warpwalk::{Index, Plan, SearchOptions};

/// What easy data needs. A case pins a higher one only if its data is hard for any graph.
pub const EFFORT: f32 = 1.0;

/// A graph search that does not adapt.
pub fn pinned(options: &SearchOptions, effort: f32) -> SearchOptions {
    options.clone().plan(Plan::Graph).effort(effort)
}

/// The graph for the default recall, and at `effort`.
pub fn walks(options: &SearchOptions, effort: f32) -> [SearchOptions; 2] {
    [options.clone().plan(Plan::Graph), pinned(options, effort)]
}

/// `options` as they are, and their [`walks`].
pub fn default_and_walks(options: &SearchOptions, effort: f32) -> [SearchOptions; 3] {
    let [adaptive, pinned] = walks(options, effort);
    [options.clone(), adaptive, pinned]
}

/// For a failure's message.
pub fn describe(index: &Index, options: &SearchOptions) -> String {
    format!("with {options:?}, on {index:?}")
}

#[track_caller]
pub fn assert_recall(recall: f64, floor: f64, index: &Index, options: &SearchOptions) {
    assert!(recall >= floor, "recall is {recall}, below {floor}, {}", describe(index, options));
}
