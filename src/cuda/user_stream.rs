//! A stream and device memory, for callers who have no other CUDA library.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::runtime::{DeviceBuffer, Gpu, OwnedStream, Priority, require};
use crate::types::room::zeros;
use crate::types::{Device, Error, Result};

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

/// What a [`Buffer`] can hold: an [`Element`](crate::Element), `u32` or `u64`.
pub trait Value: sealed::Sealed {}

macro_rules! values {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl Value for $type {}
    )*};
}
values!(f32, half::f16, half::bf16, i8, u8, u32, u64);

/// A CUDA stream.
pub struct Stream(Arc<OwnedStream>);

impl Stream {
    /// Creates a stream on `device`, which must mean a GPU.
    pub fn new(device: Device) -> Result<Self> {
        Self::on(&*require(device)?)
    }

    pub(crate) fn on(gpu: &Gpu) -> Result<Self> {
        let _entered = gpu.context.enter()?;
        Ok(Self(Arc::new(OwnedStream::new(&gpu.context, Priority::Usual)?)))
    }

    /// The `CUstream`, valid while `self` lives.
    pub fn handle(&self) -> usize {
        self.0.get().raw().0.expose_provenance()
    }

    /// Waits for everything queued on the stream.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.0.get().context.enter()?;
        self.0.get().synchronize()
    }

    /// Allocates `len` zeros on the GPU, and waits for the stream.
    pub fn zeros<T: Value>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |memory| self.0.get().fill(memory.address(), 0, memory.len()))
    }

    /// Copies `values` to new memory on the GPU, and waits for the stream.
    pub fn upload<T: Value>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: `buffer` waits for the stream before it returns, however it does.
        self.buffer(values.len(), |memory| unsafe {
            self.0.get().copy_in(memory.address(), bytemuck::cast_slice(values))
        })
    }

    fn buffer<T>(&self, len: usize, fill: impl FnOnce(&DeviceBuffer) -> Result<()>) -> Result<Buffer<T>> {
        let too_many = || Error::invalid(format!("{len} values do not fit in an address space"));
        let bytes = len.checked_mul(size_of::<T>()).ok_or_else(too_many)?;
        let _entered = self.0.get().context.enter()?;
        let memory = DeviceBuffer::new(&self.0, bytes)?;
        fill(&memory)?;
        self.0.get().synchronize()?;
        Ok(Buffer { memory, values: PhantomData })
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:#x})", self.handle())
    }
}

/// Values on a GPU. Dropping it waits for the stream that made it, and for no other.
pub struct Buffer<T> {
    memory: DeviceBuffer,
    values: PhantomData<T>,
}

impl<T: Value> Buffer<T> {
    /// The device pointer, valid while `self` lives.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Waits for the stream that made the buffer, and copies the values to the host.
    pub fn download(&self) -> Result<Vec<T>> {
        let stream = self.memory.stream();
        let _entered = stream.context.enter()?;
        let mut values = zeros(self.memory.len() / size_of::<T>(), "the download")?;
        // SAFETY: a copy to pageable memory has ended by the time that the call returns.
        unsafe { stream.copy_out(bytemuck::cast_slice_mut(&mut values), self.address()) }?;
        stream.synchronize()?;
        Ok(values)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes at {:#x})", self.memory.len(), self.memory.address())
    }
}
