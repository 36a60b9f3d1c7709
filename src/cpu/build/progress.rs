//! How the stages of a build report their progress.

use crate::types::Result;

/// The most rows that are searched for between two reports, each of which may end the build.
pub(crate) const STRETCH: usize = 4096;

/// Takes the share of a stage that is done.
pub(crate) type Report<'a> = &'a dyn Fn(f32) -> Result<()>;
