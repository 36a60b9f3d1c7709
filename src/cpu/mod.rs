//! The CPU back end.

mod build;
mod edit;
mod index;
mod search;
mod storage;
#[cfg(test)]
mod tests;

pub(crate) use edit::CpuEdit;
pub(crate) use index::CpuIndex;
