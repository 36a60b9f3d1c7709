//! The calls into the NVIDIA driver, what its codes mean, and why it may not start.

pub(crate) mod calls;
pub(crate) mod fork;
mod host;
mod installed;
mod remedy;
pub(crate) mod status;
mod verdict;

#[cfg(test)]
pub(crate) use calls::Destructor;
pub(crate) use calls::{
    Access, AllocationProperties, Driver, Handle, MAPS_MEMORY, PoolProperties, RawContext, RawEvent,
    RawFunction, RawModule, RawPool, RawStream, RawUserObject,
};

pub(crate) use host::Host;
pub(crate) use installed::describe;
pub(crate) use remedy::cause_and_remedy;
pub(crate) use status::{NOT_READY, SUCCESS};
