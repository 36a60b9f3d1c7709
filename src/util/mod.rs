//! What threads share state through, what a fork leaves, and how calls are traced.

mod fork;
mod published;
mod scramble;
pub(crate) mod sync;
mod trace;

pub(crate) use fork::{ChildHook, PerProcess, generation};
pub(crate) use published::{Pin, Published};
pub(crate) use scramble::scramble;
pub(crate) use trace::span;
