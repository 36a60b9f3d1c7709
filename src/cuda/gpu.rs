//! One GPU, ready to run kernels, and what its indexes share.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};

use super::capture::GraphOwned;
use super::context::Context;
use super::driver::Driver;
use super::module::Module;
use super::pool::MemoryPool;
use super::ports::Ports;
use super::staging::Ring;
use super::tickets::Tickets;
use super::work::Work;
use crate::error::Result;
use crate::sync::{ArrayQueue, SegQueue};

/// What a launch must fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub multiprocessors: usize,
    /// The most shared memory that a block may opt in to, static and dynamic together.
    pub shared_per_block: usize,
}

pub(crate) struct Gpu {
    pub(super) context: Arc<Context>,
    pub(super) ports: Ports,
    pub(super) tickets: Tickets,
    pub(super) module: Module,
    pub(super) pool: MemoryPool,
    /// What the caller's CUDA graphs have let go of, on a thread that may not call the driver.
    pub(super) orphans: SegQueue<Arc<dyn GraphOwned>>,
    /// Locking pages is slow, so one ring is kept for the next build.
    pub(super) spare_ring: ArrayQueue<Ring>,
    limits: Limits,
}

impl Gpu {
    pub(super) fn open(driver: Arc<dyn Driver>, ordinal: u32, sync_launches: bool) -> Result<Self> {
        let context = Context::retain(driver, ordinal)?;
        let _entered = context.enter()?;
        let limits = Limits {
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        };
        Ok(Self {
            context: context.clone(),
            ports: Ports::new(),
            tickets: Tickets::new(&context)?,
            module: Module::load(&context, limits.shared_per_block, sync_launches)?,
            pool: MemoryPool::new(&context)?,
            orphans: SegQueue::new(),
            spare_ring: ArrayQueue::new(1),
            limits,
        })
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// A private stream for a build, a load or a save.
    pub fn work(&self) -> Result<Work<'_>> {
        Work::begin(self)
    }

    /// This may wait for the GPU, so no search calls it.
    pub(super) fn release_orphans(&self) {
        while self.orphans.pop().is_some() {}
    }
}
