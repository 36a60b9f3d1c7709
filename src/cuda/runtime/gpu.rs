//! One GPU, ready to run kernels, and what its indexes share.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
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

/// Those of an A2, the least of the cards that the kernels are built for.
const SMALL: Limits = Limits { multiprocessors: 10, shared_per_block: 99 << 10 };

/// For debugging and testing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Switches {
    /// Waits for each launch, so that a fault names its kernel.
    pub sync_launches: bool,
    /// Holds any GPU to the limits of a small one, and uses no memory pool.
    pub small_gpu: bool,
}

impl Switches {
    pub fn from_environment() -> Self {
        let is_on = |name| std::env::var_os(name).is_some_and(|value| value == "1");
        Self { sync_launches: is_on("WARPWALK_SYNC_LAUNCHES"), small_gpu: is_on("WARPWALK_SMALL_GPU") }
    }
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
    pub fn open(driver: Arc<dyn Driver>, ordinal: u32, switches: Switches) -> Result<Self> {
        let context = Context::retain(driver, ordinal)?;
        let _entered = context.enter()?;
        let mut limits = Limits {
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        };
        if switches.small_gpu {
            limits.multiprocessors = limits.multiprocessors.min(SMALL.multiprocessors);
            limits.shared_per_block = limits.shared_per_block.min(SMALL.shared_per_block);
        }
        let has_pools =
            !switches.small_gpu && context.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        Ok(Self {
            context: context.clone(),
            streams: StreamPool::new(),
            completions: CompletionPool::new(&context)?,
            module: Module::load(&context, limits.shared_per_block, switches.sync_launches)?,
            pool: MemoryPool::new(&context, has_pools)?,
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
