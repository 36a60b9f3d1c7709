//! One GPU, ready to run kernels, and what its indexes share.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};

use super::completion::CompletionPool;
use super::context::{Context, call};
use super::module::Module;
use super::pool::MemoryPool;
use super::staging::StagingRing;
use super::stream_pool::StreamPool;
use crate::cuda::driver::Driver;
use crate::types::Result;
use crate::util::sync::{ArrayQueue, SegQueue};

/// What a launch must fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub multiprocessors: usize,
    /// The most shared memory that a block may opt in to, static and dynamic together.
    pub shared_per_block: usize,
}

pub(crate) struct Gpu {
    pub context: Arc<Context>,
    pub streams: StreamPool,
    pub completions: CompletionPool,
    pub module: Module,
    pub pool: MemoryPool,
    /// What the caller's CUDA graphs have let go of, on a thread that may not call the driver.
    pub orphans: SegQueue<Arc<dyn Send + Sync>>,
    /// Locking pages is slow, so one ring is kept for the next build.
    pub spare_ring: ArrayQueue<StagingRing>,
    limits: Limits,
}

impl Gpu {
    pub fn open(driver: Arc<dyn Driver>, ordinal: u32, sync_launches: bool) -> Result<Self> {
        let context = Context::retain(driver, ordinal)?;
        let _entered = context.enter()?;
        let limits = Limits {
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        };
        Ok(Self {
            context: context.clone(),
            streams: StreamPool::new(),
            completions: CompletionPool::new(&context)?,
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

    /// This may wait for the GPU, so no search calls it.
    pub fn release_orphans(&self) {
        while self.orphans.pop().is_some() {}
    }

    pub fn free_bytes(&self) -> Result<usize> {
        let _entered = self.context.enter()?;
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the call only writes the two counts.
        unsafe { call!(self.context, cuMemGetInfo(&mut free, &mut total)) }?;
        Ok(free)
    }
}
