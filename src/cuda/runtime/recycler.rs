//! Stands in for a memory pool on a GPU that has none, such as a slice of a virtual one.
//!
//! Freeing plain device memory waits for the whole GPU, which a search must not. So blocks are kept and used again.
//!
//! 1. A block belongs to one user, or to the queue.
//! 2. In the queue, its event follows its last use. It is handed out or freed only once that is complete.

use std::sync::Arc;

use super::context::{Context, call};
use super::memory::explain_shortfall;
use super::stream::{Event, StreamRef};
use crate::types::{ErrorKind, Result};
use crate::util::sync::SegQueue;

pub(super) struct Recycler {
    context: Arc<Context>,
    blocks: SegQueue<Block>,
}

pub(super) struct Block {
    pub address: u64,
    len: usize,
    used: Event,
}

impl Recycler {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), blocks: SegQueue::new() }
    }

    pub fn take(&self, len: usize) -> Result<Block> {
        // With few sizes, most blocks find another user.
        let len = len.next_power_of_two().min(len.next_multiple_of(16 << 20));
        if let Some(block) = self.idle(|block| block.len == len)? {
            return Ok(block);
        }
        self.allocate(len).or_else(|error| match error.kind() {
            ErrorKind::OutOfMemory if !self.blocks.is_empty() => {
                self.free_idle().and_then(|()| self.allocate(len))
            }
            _ => Err(error),
        })
    }

    /// The block's last use has ended, or is queued on `stream`.
    pub fn give_back(&self, block: Block, stream: Option<StreamRef<'_>>) {
        stream.inspect(|stream| stream.fence(&block.used));
        self.blocks.push(block);
    }

    /// This may wait for the GPU.
    pub fn free_idle(&self) -> Result<()> {
        while self.idle(|_| true)?.is_some() {}
        Ok(())
    }

    fn idle(&self, fits: impl Fn(&Block) -> bool) -> Result<Option<Block>> {
        for block in (0..self.blocks.len()).map_while(|_| self.blocks.pop()) {
            match fits(&block).then(|| block.used.is_complete()) {
                Some(Ok(true)) => return Ok(Some(block)),
                passed_over => {
                    self.blocks.push(block);
                    passed_over.transpose()?;
                }
            }
        }
        Ok(None)
    }

    fn allocate(&self, len: usize) -> Result<Block> {
        let used = Event::new(&self.context)?;
        let mut address = 0;
        // SAFETY: the call only writes the address.
        unsafe { call!(self.context, cuMemAlloc(&mut address, len)) }
            .map_err(|error| explain_shortfall(&self.context, len, error))?;
        Ok(Block { address, len, used })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.used.drain();
        let context = self.used.context();
        // SAFETY: the memory is ours, and its last use has ended.
        context.release(|| unsafe { call!(context, cuMemFree(self.address)) });
    }
}
