//! Sees a search end by watching its hit counts arrive in host memory.
//!
//! That is microseconds sooner than the driver reports it, and leaves the driver's lock to the threads
//! that are launching. A kernel writes a query's count last of all, behind a system-wide fence.

use std::ops::Range;
// The GPU writes these words, so loom has nothing to model.
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::memory::Pinned;
use crate::error::{Advice, Error, ErrorKind, Result};

/// No query has this many hits.
const UNWRITTEN: u32 = u32::MAX;

/// The simulated driver runs work only when it is waited for, so under test nothing is watched.
const PATIENCE: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_micros(500) };

/// The words at an address in a mailbox, which outlives this.
pub(super) struct Watch {
    address: usize,
    len: usize,
}

impl Watch {
    /// Marks the counts at `bytes` of the mailbox as unwritten.
    ///
    /// # Safety
    /// No queued work uses the mailbox, it outlives the watch, and `bytes` are whole aligned words.
    pub unsafe fn begin(mailbox: &mut Pinned, bytes: Range<usize>) -> Self {
        let watch =
            Self { address: mailbox.address() as usize + bytes.start, len: bytes.len() / size_of::<u32>() };
        // SAFETY: the caller rules out the GPU.
        unsafe { mailbox.bytes_mut()[bytes].fill(UNWRITTEN as u8) };
        watch
    }

    /// Spins until every count is written, or gives up after a short while.
    pub fn sees_every_count(&self) -> bool {
        all_written_within(self.counts(), PATIENCE)
    }

    /// Call it once the search has ended. The mailbox would otherwise pass an earlier search's hits for new.
    pub fn require_every_count(&self) -> Result<()> {
        if self.counts().iter().all(|count| count.load(Ordering::Acquire) != UNWRITTEN) {
            return Ok(());
        }
        let message = "the GPU ended a search without writing its answers";
        Err(Error::new(ErrorKind::DeviceUnavailable, Advice::RetireDevice, message))
    }

    fn counts(&self) -> &[AtomicU32] {
        // SAFETY: the words are aligned and live, and the GPU writes each of them whole.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.len) }
    }
}

fn all_written_within(mut counts: &[AtomicU32], patience: Duration) -> bool {
    let start = Instant::now();
    while start.elapsed() < patience {
        match counts.iter().position(|count| count.load(Ordering::Acquire) == UNWRITTEN) {
            Some(first) => counts = &counts[first..],
            None => return true,
        }
        std::hint::spin_loop();
    }
    false
}

#[cfg(test)]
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
