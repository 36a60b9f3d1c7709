//! A small search whose kernels read its queries from host memory, and write its answers there.
//!
//! Its callers see it end by watching their hit counts arrive. That is microseconds sooner than the driver
//! reports it, and leaves the driver's lock to the threads that are launching. A kernel writes a query's
//! count last of all, behind a system-wide fence.

// The GPU writes these words, so loom has nothing to model.
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::Duration;

use bytemuck::cast_slice_mut;

use super::layout::BatchLayout;
use crate::cuda::pipeline::BatchAddresses;
use crate::cuda::runtime::{StreamGuard, StreamRef};
use crate::types::{Advice, Answers, Error, ErrorKind, Result};
use crate::util::sync::Poller;

/// No query has this many hits.
const UNWRITTEN: u32 = u32::MAX;

/// The simulated driver runs work only when it is waited for, so under test nothing is watched.
const PATIENCE: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_millis(5) };

/// Dropping it before every answer is collected waits for its stream.
pub(crate) struct PinnedBatch {
    pooled: StreamGuard,
    layout: BatchLayout,
    uncollected: AtomicUsize,
}

impl PinnedBatch {
    /// Fills an idle stream with the `count` queries of `calls`.
    pub fn new(mut pooled: StreamGuard, layout: BatchLayout, calls: &[&[u8]], count: usize) -> Self {
        // SAFETY: nothing has been queued on the stream yet.
        let memory = unsafe { pooled.pinned.bytes_mut() };
        let mut at = layout.queries;
        for queries in calls {
            memory[at..][..queries.len()].copy_from_slice(queries);
            at += queries.len();
        }
        cast_slice_mut(&mut memory[layout.counts..][..count * size_of::<u32>()]).fill(UNWRITTEN);
        Self { pooled, layout, uncollected: AtomicUsize::new(count) }
    }

    pub fn stream(&self) -> StreamRef<'_> {
        self.pooled.stream.get()
    }

    pub fn stream_id(&self) -> u64 {
        self.pooled.stream_id
    }

    pub fn io(&self) -> BatchAddresses {
        BatchAddresses { watched: true, ..self.layout.at(self.pooled.pinned.address()) }
    }

    /// Waits for the answers to the queries from `first` on, and copies them. Each is collected once.
    pub fn collect(&self, first: usize, to: Answers<'_>, poller: Poller) -> Result<()> {
        let BatchAddresses { ids, distances, counts, width, .. } = self.io();
        let queries = to.counts.len();
        // SAFETY: the words are aligned and ours, and the GPU writes each of them whole.
        let counts = unsafe { std::slice::from_raw_parts(at::<AtomicU32>(counts, first), queries) };
        if !all_written_within(counts, PATIENCE, poller) {
            // Only the driver can tell a slow search from one that met a fault.
            let _entered = self.stream().context.enter()?;
            self.stream().synchronize()?;
        }
        to.counts.iter_mut().zip(counts).for_each(|(to, count)| *to = count.load(Ordering::Acquire));
        if to.counts.contains(&UNWRITTEN) {
            // The pinned batch would otherwise pass an earlier search's hits for new.
            let message = "the GPU ended a search without writing its answers";
            return Err(Error::new(ErrorKind::DeviceUnavailable, Advice::RetireDevice, message));
        }
        // SAFETY: the kernels have written all that they will to these queries' places.
        unsafe {
            to.ids.copy_from_slice(std::slice::from_raw_parts(at(ids, first * width), queries * width));
            to.distances
                .copy_from_slice(std::slice::from_raw_parts(at(distances, first * width), queries * width));
        }
        if self.uncollected.fetch_sub(queries, Ordering::AcqRel) == queries {
            self.pooled.mark_idle();
        }
        Ok(())
    }
}

fn at<T>(array: u64, index: usize) -> *const T {
    std::ptr::with_exposed_provenance(array as usize + index * size_of::<T>())
}

fn all_written_within(mut counts: &[AtomicU32], patience: Duration, mut poller: Poller) -> bool {
    while let Some(first) = counts.iter().position(|count| count.load(Ordering::Acquire) == UNWRITTEN) {
        if poller.waited() >= patience {
            return false;
        }
        counts = &counts[first..];
        poller.pause();
    }
    // The simulated driver must be told that the host has seen the work end.
    !patience.is_zero()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_watch_waits_for_the_last_count_wherever_it_is() {
        for late in 0..3 {
            let counts = [10, 0, 3].map(AtomicU32::new);
            counts[late].store(UNWRITTEN, Ordering::Relaxed);
            assert!(!all_written_within(&counts, Duration::from_millis(1), Poller::start(false)));
            std::thread::scope(|scope| {
                scope.spawn(|| counts[late].store(7, Ordering::Release));
                assert!(all_written_within(&counts, Duration::from_secs(60), Poller::start(true)));
            });
        }
    }
}
