//! A small search whose kernels read its queries from host memory, and write its answers there.
//!
//! Its callers see it end by watching their hit counts arrive. That is microseconds sooner than the driver
//! reports it, and leaves the driver's lock to the threads that are launching. A kernel writes a query's
//! count last of all, behind a system-wide fence.

use std::ops::Range;
// The GPU writes these words, so loom has nothing to model.
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use bytemuck::cast_slice_mut;

use super::layout::BatchLayout;
use crate::cuda::pipeline::BatchAddresses;
use crate::cuda::runtime::{StreamGuard, StreamRef, WATCH_TIME};
use crate::types::{Advice, Answers, Error, ErrorKind, Result, Vectors};

/// No query has this many hits.
const UNWRITTEN: u32 = u32::MAX;

/// Dropping it before every answer is collected waits for its stream.
pub(crate) struct PinnedBatch {
    pooled: StreamGuard,
    layout: BatchLayout,
    count: usize,
    uncollected: usize,
}

impl PinnedBatch {
    /// Fills an idle stream with `queries`.
    pub fn new(mut pooled: StreamGuard, layout: BatchLayout, queries: Vectors<'_>) -> Self {
        let count = queries.len();
        // SAFETY: nothing has been queued on the stream yet.
        let memory = unsafe { pooled.pinned.bytes_mut() };
        memory[layout.queries..][..queries.bytes().len()].copy_from_slice(queries.bytes());
        cast_slice_mut(&mut memory[layout.counts..][..count * size_of::<u32>()]).fill(UNWRITTEN);
        Self { pooled, layout, count, uncollected: count }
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

    fn counts(&self, queries: Range<usize>) -> &[AtomicU32] {
        // SAFETY: the words are aligned and ours, and the GPU writes each of them whole.
        &(unsafe { std::slice::from_raw_parts(at(self.io().counts, 0), self.count) })[queries]
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn hit_counts(&self, queries: Range<usize>) -> impl Iterator<Item = u32> {
        self.counts(queries).iter().map(|count| count.load(Ordering::Acquire))
    }

    pub fn is_answered(&self, queries: Range<usize>) -> bool {
        // The simulated driver must be told that the host has seen the work end.
        !WATCH_TIME.is_zero() && all_written_within(self.counts(queries), Duration::ZERO)
    }

    /// Waits for every answer. If it `is_overdue`, it is not watched for.
    pub fn wait(&self, is_overdue: bool) -> Result<()> {
        let counts = self.counts(0..self.count);
        let turn =
            (!is_overdue && !WATCH_TIME.is_zero()).then(|| self.stream().context.spin_turn()).flatten();
        if turn.is_some_and(|_turn| all_written_within(counts, WATCH_TIME)) {
            return Ok(());
        }
        let _entered = self.stream().context.enter()?;
        self.stream().synchronize()?;
        if all_written_within(counts, Duration::ZERO) {
            return Ok(());
        }
        // The pinned batch would otherwise pass an earlier search's hits for new.
        let message = "the GPU ended a search without writing its answers";
        Err(Error::new(ErrorKind::DeviceUnavailable, Advice::RetireDevice, message))
    }

    /// Copies the answers to the queries from `first` on, which have come. Each is collected once.
    pub fn collect(&mut self, first: usize, to: Answers<'_>) {
        let BatchAddresses { ids, distances, width, .. } = self.io();
        let queries = to.counts.len();
        to.counts.iter_mut().zip(self.hit_counts(first..first + queries)).for_each(|(to, count)| *to = count);
        // SAFETY: the kernels have written all that they will to these queries' places.
        unsafe {
            to.ids.copy_from_slice(std::slice::from_raw_parts(at(ids, first * width), queries * width));
            to.distances
                .copy_from_slice(std::slice::from_raw_parts(at(distances, first * width), queries * width));
        }
        self.uncollected -= queries;
        if self.uncollected == 0 {
            self.pooled.mark_idle();
        }
    }
}

fn at<T>(array: u64, index: usize) -> *const T {
    std::ptr::with_exposed_provenance(array as usize + index * size_of::<T>())
}

fn all_written_within(mut counts: &[AtomicU32], patience: Duration) -> bool {
    let start = (!patience.is_zero()).then(Instant::now);
    while let Some(first) = counts.iter().position(|count| count.load(Ordering::Acquire) == UNWRITTEN) {
        if start.is_none_or(|start| start.elapsed() >= patience) {
            return false;
        }
        counts = &counts[first..];
        std::hint::spin_loop();
    }
    true
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_watch_waits_for_the_last_count_wherever_it_is() {
        for late in 0..3 {
            let counts = [10, 0, 3].map(AtomicU32::new);
            counts[late].store(UNWRITTEN, Ordering::Relaxed);
            assert!(!all_written_within(&counts, Duration::from_millis(1)));
            std::thread::scope(|scope| {
                scope.spawn(|| counts[late].store(7, Ordering::Release));
                assert!(all_written_within(&counts, Duration::from_secs(60)));
            });
        }
    }
}
