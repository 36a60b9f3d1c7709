//! A selection of slots in device memory, put there by the first search or write that needs it.

use std::sync::Arc;

use super::compute::Sieve;
use super::flight::Operation;
use super::gpu::Gpu;
use super::index::CudaIndex;
use super::pool::PoolBuffer;
use crate::error::Result;
use crate::selection::Selection;

/// Words that any stream may read. Its owner waits for their last use before dropping it.
pub(crate) struct Uploaded {
    buffer: Option<PoolBuffer>,
    gpu: Arc<Gpu>,
}

impl Uploaded {
    /// Puts `parts` one after another. It waits for a stream of its own, and so for no other work.
    pub(super) fn new(gpu: &Arc<Gpu>, parts: [&[u32]; 2]) -> Result<Self> {
        let _entered = gpu.context.enter()?;
        let words = parts.concat();
        let mut uploaded = Self { buffer: None, gpu: gpu.clone() };
        let loan = gpu.borrow_port(Operation::Work(None))?;
        let stream = loan.stream.get();
        // Even an empty list needs an address.
        let buffer = gpu.pool.alloc(stream, size_of_val(&*words) + 4)?;
        // SAFETY: the loan waits for the stream before `words` is dropped.
        unsafe { stream.copy_in(buffer.address(), bytemuck::cast_slice(&words)) }?;
        stream.synchronize()?;
        loan.mark_idle();
        uploaded.buffer = Some(buffer.keep());
        Ok(uploaded)
    }

    pub(super) fn address(&self) -> u64 {
        self.buffer.as_ref().map_or(0, PoolBuffer::address)
    }
}

impl Drop for Uploaded {
    fn drop(&mut self) {
        self.buffer = None;
        self.gpu.pool.trim();
    }
}

impl CudaIndex {
    /// It holds for as long as `among` lives. Of threads that race to upload that, one's copy is kept.
    pub(super) fn sieve(&self, among: Option<&Selection>) -> Result<Sieve> {
        let Some(among) = among else { return Ok(Sieve::whole(self.rows)) };
        let uploaded = match among.on_gpu.get() {
            Some(uploaded) => uploaded,
            None => {
                let parts = [among.barred(), among.listed()].map(Option::unwrap_or_default);
                let mut ours = Some(Uploaded::new(&self.gpu, parts)?);
                among.on_gpu.get_or_init(|| ours.take().expect("it is taken once"))
            }
        };
        Ok(Sieve::of(among, uploaded.address(), self.rows))
    }

    pub fn upload_selection(&self, among: &Selection) -> Result<()> {
        self.sieve(Some(among)).map(drop)
    }
}
