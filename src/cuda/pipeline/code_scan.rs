//! The launch that answers the queries whose walks gave up. `kernels/search/code_scan.cu` explains the method.

use crate::cuda::kernels::{
    BatchArgs, CODE_GAP, GivenUp, Kernel, LARGEST_GROUP, Launch, MOST_SCANNED_HITS, SCAN_TERMS_BYTES,
    SCAN_THREADS, ScanCodes,
};
use crate::cuda::runtime::Limits;
use crate::cuda::storage::{ArenaLayout, Scorer};

/// No less than the shared memory that the kernel declares for itself, with what the driver keeps.
const STATIC_BYTES: usize = 15 << 10;

/// The blocks that share a multiprocessor.
const BLOCKS: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct CodeScan {
    pub kernel: Kernel,
    pub padded_dim: usize,
    pub k: usize,
    pub limits: Limits,
    /// Is added to the count of each query that it answers.
    pub mark: u32,
}

impl CodeScan {
    /// `None` if only an exact scan will do.
    pub fn new(scorer: Scorer, padded_dim: usize, k: usize, limits: Limits) -> Option<Self> {
        let kernel = scorer.scan_kernel().filter(|_| k <= MOST_SCANNED_HITS)?;
        Some(Self { kernel, padded_dim, k, limits, mark: 0 })
    }

    /// About the scratch that each query needs, in case it gives up.
    pub fn bytes_a_query(&self) -> usize {
        self.padded_dim * (1 + size_of::<f32>())
            + self.k * (size_of::<u64>() + size_of::<u32>())
            + SCAN_TERMS_BYTES
    }

    pub fn arrays(&self, arena: &mut ArenaLayout, queries: usize) -> GivenUp {
        GivenUp {
            flags: arena.array::<u8>(queries),
            codes: arena.codes(queries, self.padded_dim, 8),
            values: arena.array::<f32>(queries * self.padded_dim),
            terms: arena.array::<u8>(queries * SCAN_TERMS_BYTES),
            best: arena.array::<u64>(queries * self.k),
            known: arena.array::<u32>(queries * self.k),
        }
    }

    pub fn launch(&self, batch: &BatchArgs, queries: GivenUp) -> Launch {
        let code_bytes = self.padded_dim + CODE_GAP;
        let fitting =
            (self.limits.shared_per_block / BLOCKS).saturating_sub(STATIC_BYTES) / code_bytes / 8 * 8;
        let group = fitting.min((batch.queries.count as usize).next_multiple_of(8)).clamp(8, LARGEST_GROUP);
        let job = ScanCodes { batch: *batch, queries, group: group as u32, mark: self.mark };
        Launch::new(self.kernel, BLOCKS * self.limits.multiprocessors, SCAN_THREADS, &job)
            .with_shared(group * code_bytes)
    }
}
