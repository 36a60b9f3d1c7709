//! A pooled completion, for as long as the caller has a handle to its search.

use std::ops::Deref;
use std::sync::Arc;

use super::completion::Completion;
use super::gpu::Gpu;
use crate::types::Result;

/// A completion, until this is dropped. Dropping it never waits.
pub(crate) struct CompletionGuard {
    pub gpu: Arc<Gpu>,
    completion: Option<Completion>,
}

impl CompletionGuard {
    pub fn take(gpu: &Arc<Gpu>) -> Result<Self> {
        let hold = |completion| Self { gpu: gpu.clone(), completion: Some(completion) };
        let held = match gpu.completions.returned.pop().map(hold) {
            Some(oldest) if !oldest.in_flight.is_active() || oldest.done.is_complete()? => oldest,
            _ => hold(gpu.completions.make(&gpu.context)?),
        };
        held.in_flight.end();
        held.clear();
        Ok(held)
    }
}

impl Deref for CompletionGuard {
    type Target = Completion;

    fn deref(&self) -> &Completion {
        self.completion.as_ref().expect("only Drop takes the completion")
    }
}

impl Drop for CompletionGuard {
    fn drop(&mut self) {
        if let (Ok(()), Some(completion)) = (self.gpu.context.usable(), self.completion.take()) {
            self.gpu.completions.returned.push(completion);
        }
    }
}
