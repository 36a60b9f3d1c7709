//! What threads share state through, and how calls are traced.

mod published;
pub(crate) mod sync;
mod trace;

pub(crate) use published::{Pin, Published};
pub(crate) use trace::span;
