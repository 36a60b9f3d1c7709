//! Serves calls whose callers do not do the work: asynchronous ones, and small ones that come from many threads at once.
//!
//! Each GPU has one dispatcher, which launches small calls together and watches for their answers. Workers take all
//! else. Both sleep when there is nothing to do.

mod admission;
mod board;
mod bundle;
mod call;
mod desk;
mod dispatcher;
mod flight;
mod lane;
mod sleepers;
mod staff;
mod workers;

pub(crate) use board::Reply;
pub(crate) use desk::Desk;
