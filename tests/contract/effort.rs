//! Checks of the graph at a pinned effort. The default effort is calibrated on the graph itself, so it
//! rises, up to an exact scan, until even a bad graph reaches the recall.

use warpwalk::{Index, Plan, SearchOptions};

/// The least effort that calibration gives. A case pins a higher one only if its data is hard for any graph.
pub const EFFORT: f32 = 1.0;

/// A graph search that calibration has no say in.
pub fn pinned(options: &SearchOptions, effort: f32) -> SearchOptions {
    options.clone().plan(Plan::Graph).effort(effort)
}

/// The graph at the default effort, and at `effort`.
pub fn walks(options: &SearchOptions, effort: f32) -> [SearchOptions; 2] {
    [options.clone().plan(Plan::Graph), pinned(options, effort)]
}

/// `options` as they are, and their [`walks`].
pub fn default_and_walks(options: &SearchOptions, effort: f32) -> [SearchOptions; 3] {
    let [calibrated, pinned] = walks(options, effort);
    [options.clone(), calibrated, pinned]
}

/// For a failure's message: the search, with its effort if it has one, and the index's default.
pub fn describe(index: &Index, options: &SearchOptions) -> String {
    format!("with {options:?}, where the default effort is {}, on {index:?}", index.info().effort)
}

#[track_caller]
pub fn assert_recall(recall: f64, floor: f64, index: &Index, options: &SearchOptions) {
    assert!(recall >= floor, "recall is {recall}, below {floor}, {}", describe(index, options));
}
