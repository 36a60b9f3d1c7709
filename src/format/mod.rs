//! The index file. `docs/format.md` gives the layout.

mod atomic;
mod container;
mod head;
mod held;
mod sections;
mod source;
pub(crate) mod validate;

pub(crate) use atomic::Draft;
pub(crate) use sections::{encode, from_bytes, read, replace, unwritable};
pub(crate) use source::{open_regular, unreadable};
