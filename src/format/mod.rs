//! The index file. `docs/format.md` gives the layout.

mod append;
mod atomic;
mod columns;
mod commit;
mod container;
mod fields;
mod head;
mod held;
mod load;
mod log;
mod save;
mod sections;
mod source;
pub(crate) mod validate;

pub(crate) use append::{Delta, Tail};
pub(crate) use atomic::{Draft, replace, unwritable};
pub(crate) use commit::Fingerprint;
pub(crate) use load::{IndexFile, Summary};
pub(crate) use save::{check, to_bytes, write};
pub(crate) use source::{Source, open_regular, unreadable};
