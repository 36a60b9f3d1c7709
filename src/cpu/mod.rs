//! The CPU back end.

mod append;
mod build;
mod index;
mod search;
mod storage;
#[cfg(test)]
mod tests;

pub(crate) use index::CpuIndex;
