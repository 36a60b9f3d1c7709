//! One GPU, ready to run kernels, and what its indexes share.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};

use super::completion::CompletionPool;
use super::context::Context;
use super::memory::free_and_total;
use super::module::Module;
use super::pool::MemoryPool;
use super::staging::StagingRing;
use super::stream_pool::StreamPool;
use crate::cuda::driver::{Driver, MAPS_MEMORY};
use crate::types::Result;
use crate::util::sync::{ArrayQueue, SegQueue};

/// What a launch must fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub multiprocessors: usize,
    /// The most shared memory that a block may opt in to, static and dynamic together.
    pub shared_per_block: usize,
    /// The card's own, in bytes.
    pub memory: usize,
    /// The most pinned host memory that kernels read well at random.
    pub near_host_bytes: usize,
}

/// Those of an A2, the least of the cards that the kernels are built for.
const SMALL_MULTIPROCESSORS: usize = 10;
const SMALL_SHARED_PER_BLOCK: usize = 99 << 10;

/// Past some gigabytes, nearly every read misses the tables that translate its address. An H200 read rows ten
/// times as fast from 1 GiB as from 48.
const NEAR_HOST_BYTES: usize = 4 << 30;

/// The pool keeps up to this share of the card for the next write or search.
const CARD_A_KEPT_POOL: usize = 64;

/// Enough for a write, a save and a read at once.
const KEPT_RINGS: usize = 3;

/// For debugging and testing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Switches {
    /// Waits for each launch, so that a fault names its kernel.
    pub sync_launches: bool,
    /// Holds any GPU to the limits of a small one, with no memory pool or virtual memory, and takes all host rows for far.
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
    /// What was let go of where it could not be freed: by a search, which must not wait, or by the caller's CUDA
    /// graph, on a thread that may not call the driver.
    pub orphans: SegQueue<Arc<dyn Send + Sync>>,
    /// Locking pages is slow, and unlocking them waits for the GPU, so rings are kept.
    pub spare_ring: ArrayQueue<StagingRing>,
    pub maps_memory: bool,
    limits: Limits,
}

impl Gpu {
    pub fn open(driver: Arc<dyn Driver>, ordinal: u32, switches: Switches) -> Result<Self> {
        let context = Context::retain(driver, ordinal)?;
        let _entered = context.enter()?;
        let mut limits = Limits {
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            memory: free_and_total(&context)?[1],
            near_host_bytes: if switches.small_gpu { 0 } else { NEAR_HOST_BYTES },
        };
        if switches.small_gpu {
            limits.multiprocessors = limits.multiprocessors.min(SMALL_MULTIPROCESSORS);
            limits.shared_per_block = limits.shared_per_block.min(SMALL_SHARED_PER_BLOCK);
        }
        let has_pools =
            !switches.small_gpu && context.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        Ok(Self {
            context: context.clone(),
            streams: StreamPool::new(),
            completions: CompletionPool::new(&context)?,
            module: Module::load(&context, limits.shared_per_block, switches.sync_launches)?,
            pool: MemoryPool::new(&context, has_pools, limits.memory / CARD_A_KEPT_POOL)?,
            orphans: SegQueue::new(),
            spare_ring: ArrayQueue::new(KEPT_RINGS),
            maps_memory: !switches.small_gpu && context.attribute(MAPS_MEMORY)? != 0,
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
        free_and_total(&self.context).map(|[free, _]| free)
    }
}
