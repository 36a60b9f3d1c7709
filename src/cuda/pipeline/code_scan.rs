//! The launch that answers the queries whose walks gave up. `kernels/search/code_scan.cu` explains the method.

use crate::cuda::kernels::{
    BatchArgs, CODE_GAP, GivenUp, Kernel, LARGEST_GROUP, Launch, MOST_SCANNED_HITS, SCAN_TERMS_BYTES,
    SCAN_THREADS, ScanCodes,
};
use crate::cuda::runtime::Limits;
use crate::cuda::storage::{ArenaLayout, DeviceIndex, Scorer};

/// No less than the shared memory that the kernel declares for itself, with what the driver keeps.
const STATIC_BYTES: usize = 15 << 10;

/// Set in the count of a query that this scan answered, if the host reads the counts.
pub(crate) const SCANNED: u32 = 1 << 30;

/// The blocks that share a multiprocessor.
const BLOCKS: usize = 2;

/// A row is measured if its code puts it within this many standard errors of the k-th: after a walk, and in an
/// exact search, which then misses a hit less than once in 10^11.
const SIGMAS: f32 = 5.0;
pub(crate) const EXACT_SIGMAS: f32 = 7.0;

#[derive(Clone, Copy)]
pub(crate) struct CodeScan {
    kernel: Kernel,
    padded_dim: usize,
    /// Of a query's code.
    values: usize,
    k: usize,
    limits: Limits,
    pub sigmas: f32,
    /// Whether the host reads the counts, and so sees which queries were scanned, or are left to an exact scan.
    is_watched: bool,
}

impl CodeScan {
    /// After a walk with `scorer`. `None` if only an exact scan will do.
    pub fn new(index: &DeviceIndex, scorer: Scorer, k: usize) -> Option<Self> {
        let padded_dim = index.descriptor.row_space.padded_dim as usize;
        let (scorer, values) = match index.has_two_codes() {
            true => (Scorer::of(index.precision), padded_dim),
            false => (scorer, index.code_values()),
        };
        let kernel = scorer.scan_kernel(index.row_type.element).filter(|_| k <= MOST_SCANNED_HITS)?;
        Some(Self { kernel, padded_dim, values, k, limits: index.limits, sigmas: SIGMAS, is_watched: false })
    }

    pub fn watched(self, is_watched: bool) -> Self {
        Self { is_watched, ..self }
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
            codes: arena.codes(queries, self.values, 8),
            values: arena.array::<f32>(queries * self.padded_dim),
            terms: arena.array::<u8>(queries * SCAN_TERMS_BYTES),
            best: arena.array::<u64>(queries * self.k),
            known: arena.array::<u32>(queries * self.k),
            sigmas: self.sigmas,
            unused: 0,
        }
    }

    pub fn launch(&self, batch: &BatchArgs, queries: GivenUp) -> Launch {
        let code_bytes = self.values + CODE_GAP;
        let fitting =
            (self.limits.shared_per_block / BLOCKS).saturating_sub(STATIC_BYTES) / code_bytes / 8 * 8;
        let group = fitting.min((batch.queries.count as usize).next_multiple_of(8)).clamp(8, LARGEST_GROUP);
        let mark = if self.is_watched { SCANNED } else { 0 };
        let may_abandon = self.is_watched.into();
        let job = ScanCodes { batch: *batch, queries, group: group as u32, mark, may_abandon, unused: 0 };
        Launch::new(self.kernel, BLOCKS * self.limits.multiprocessors, SCAN_THREADS, &job)
            .with_shared(group * code_bytes)
    }
}
