//! A selection of slots in device memory, put there by the first search or write that needs it.

use std::sync::Arc;

use super::searcher::Searcher;
use crate::cuda::pipeline::DeviceFilter;
use crate::cuda::runtime::{Gpu, Operation, PoolBuffer};
use crate::search::{DeviceCopy, Selection};
use crate::types::Result;

/// Words that any stream may read. Its owner waits for their last use before dropping it.
pub(crate) struct UploadedWords {
    buffer: Option<PoolBuffer>,
    gpu: Arc<Gpu>,
}

impl UploadedWords {
    /// Puts `parts` one after another. It waits for a stream of its own, and so for no other work.
    pub fn new(gpu: &Arc<Gpu>, parts: [&[u32]; 2]) -> Result<Self> {
        let _entered = gpu.context.enter()?;
        let words = parts.concat();
        let mut uploaded = Self { buffer: None, gpu: gpu.clone() };
        let pooled = gpu.borrow_stream(Operation::Build(None))?;
        let stream = pooled.stream.get();
        // Even an empty list needs an address.
        let buffer = gpu.pool.alloc(stream, size_of_val(&*words) + 4)?;
        // SAFETY: the guard waits for the stream before `words` is dropped.
        unsafe { stream.copy_in(buffer.address(), bytemuck::cast_slice(&words)) }?;
        stream.synchronize()?;
        pooled.mark_idle();
        uploaded.buffer = Some(buffer.keep());
        Ok(uploaded)
    }
}

impl Drop for UploadedWords {
    fn drop(&mut self) {
        self.buffer = None;
        self.gpu.pool.trim();
    }
}

impl Searcher {
    /// It holds for as long as `selection` lives. Of threads that race to upload that, one's copy is kept.
    pub fn filter(&self, selection: Option<&Selection>) -> Result<DeviceFilter> {
        let Some(selection) = selection else { return Ok(DeviceFilter::whole(self.device.len())) };
        let uploaded = match selection.on_device.get() {
            Some(uploaded) => uploaded,
            None => {
                let parts = [selection.deny_bits(), selection.listed()].map(Option::unwrap_or_default);
                let mut ours = Some(UploadedWords::new(&self.gpu, parts)?);
                selection.on_device.get_or_init(|| Box::new(ours.take().expect("it is taken once")))
            }
        };
        Ok(DeviceFilter::of(selection, uploaded.address(), self.device.len()))
    }

    pub fn upload_selection(&self, selection: &Selection) -> Result<()> {
        self.filter(Some(selection)).map(drop)
    }
}

impl DeviceCopy for UploadedWords {
    fn address(&self) -> u64 {
        self.buffer.as_ref().map_or(0, PoolBuffer::address)
    }
}
