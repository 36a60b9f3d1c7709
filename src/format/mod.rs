//! The index file. `docs/format.md` gives the layout.

mod atomic;
mod container;
mod head;
mod held;
mod load;
mod save;
mod sections;
mod source;
pub(crate) mod validate;

pub(crate) use atomic::{Draft, replace, unwritable};
pub(crate) use load::{IndexFile, Summary};
pub(crate) use save::{check, to_bytes, write};
pub(crate) use source::{Source, open_regular, unreadable};
