//! What every mode measures, and where it reports.

use warpwalk::BuildOptions;

use super::build::Built;
use super::report::Report;
use super::set::Set;
use super::sweep::FLOORS;
use super::truth::Truth;

pub struct Bench<'a> {
    pub set: &'a Set,
    pub options: &'a BuildOptions,
    pub built: &'a Built,
    pub truth: &'a Truth,
    pub k: usize,
    /// Empty unless the caller chose them.
    pub efforts: &'a [f32],
    pub report: Report<'a>,
    /// For each recall floor, the last effort that reached it: where the next search for one starts.
    pub guesses: [f32; FLOORS.len()],
}
