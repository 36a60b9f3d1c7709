//! What threads share state through, what a fork leaves, and how calls are traced.

mod fork;
mod published;
pub(crate) mod sync;
mod trace;

pub(crate) use fork::{ChildHook, PerProcess, generation};
pub(crate) use published::{Pin, Published};
pub(crate) use trace::span;
