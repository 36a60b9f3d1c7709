//! Holds a build to the GPU memory that its caller allows.

use std::sync::Weak;

use crate::types::{Advice, Error, ErrorKind, Result, Shortfall};

/// The driver hands out memory in blocks of this size, which small allocations share.
const BLOCK: usize = 2 << 20;

pub(crate) struct Budget {
    bytes: usize,
    /// What the build held before its buffers were counted.
    held_before: usize,
    buffers: Vec<(Weak<()>, usize)>,
}

impl Budget {
    pub fn new(bytes: usize, held_before: usize) -> Self {
        Self { bytes, held_before: taken_by(held_before) + BLOCK, buffers: Vec::new() }
    }

    pub fn spare(&self) -> usize {
        let live = self.buffers.iter().filter(|(life, _)| life.strong_count() > 0);
        self.bytes.saturating_sub(self.held_before + live.map(|(_, bytes)| bytes).sum::<usize>())
    }

    pub fn admit(&self, bytes: usize) -> Result<()> {
        let wanted = taken_by(bytes);
        let free = self.spare();
        if wanted <= free {
            return Ok(());
        }
        let message = format!(
            "the build needs more than its memory_budget of {} bytes: {wanted} were wanted, with {free} left",
            self.bytes
        );
        Err(Error::new(ErrorKind::OutOfMemory, Advice::FixCall, message)
            .with_shortfall(Shortfall { wanted, free }))
    }

    /// They count for as long as `life` lasts.
    pub fn count(&mut self, life: Weak<()>, bytes: usize) {
        self.buffers.push((life, taken_by(bytes)));
    }
}

fn taken_by(bytes: usize) -> usize {
    if bytes > BLOCK / 2 { bytes.next_multiple_of(BLOCK) } else { bytes }
}
