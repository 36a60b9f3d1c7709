//! Serves calls whose callers do not do the work: asynchronous ones, and small ones that come from many threads at once.
//!
//! Each GPU has one dispatcher, which launches small calls together and watches for their answers. Workers take all
//! else. Both sleep when there is nothing to do.

mod admission;
mod call;
mod desk;
mod dispatcher;
mod staff;
mod workers;

pub(crate) use call::Reply;
pub(crate) use desk::Desk;
