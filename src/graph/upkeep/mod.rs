//! Takes removed rows out of the graph, a bounded step with each write, so that their slots can be used again.
//!
//! It consolidates deletes as FreshDiskANN does (Singh et al., 2021), in the manner of an incremental mark and
//! sweep. Once enough tombstones have gathered they are *doomed*, and a cycle begins:
//!
//! 1. **Mark** every slot that can be reached without them, and give a path to each that cannot. Writes in between
//!    cut no such path. Only then can the edges to them go, with no row lost at any moment.
//! 2. **Sweep** the lists that lead to them. Each such edge gives way to one of the doomed row's own.
//! 3. **Vacate** them.
//!
//! Its pace follows the rows written and nothing else, so the same writes give the same graph.

mod cycle;
mod editor;
mod pace;
mod vacancies;

pub(crate) use editor::Editor;
pub(crate) use pace::Upkeep;
pub(crate) use vacancies::Vacancies;
