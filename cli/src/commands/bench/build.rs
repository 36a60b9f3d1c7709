//! Times a build, and measures the device memory that its index holds.

use std::time::Instant;

use warpwalk::gpu::{self, DeviceVectors, Stream};
use warpwalk::{Backend, BuildOptions, Builder, Device, Index, Result, Vectors};

use crate::readers::Matrix;

/// Rows of the untimed first build, which starts the device and loads its kernels.
const WARM_UP_ROWS: usize = 50_000;

pub struct Built {
    pub index: Index,
    pub seconds: f64,
    /// The fall in the GPU's free memory. `None` on the CPU.
    pub bytes: Option<usize>,
}

/// Builds on all `len` rows. `first` gives that many of them, from the first on.
pub fn timed<'a>(
    len: usize,
    first: impl Fn(usize) -> Result<Vectors<'a>>,
    options: &BuildOptions,
) -> Result<Built> {
    let backend = Index::build(first(WARM_UP_ROWS.min(len / 4))?, options)?.info().backend;
    let free_bytes = || gpu_of(backend).map(gpu::free_bytes).transpose();
    let before = free_bytes()?;
    let started = Instant::now();
    let index = Index::build(first(len)?, options)?;
    let seconds = started.elapsed().as_secs_f64();
    let bytes = before.zip(free_bytes()?).map(|(before, after)| before.saturating_sub(after));
    Ok(Built { index, seconds, bytes })
}

/// The seconds of a build on `rows` that are on the GPU already.
pub fn timed_from_gpu(rows: &Matrix, device: Device, options: &BuildOptions) -> Result<f64> {
    let stream = Stream::new(device)?;
    let buffer = stream.upload(rows.bytes())?;
    let on_gpu = DeviceVectors::new(buffer.address(), rows.rows, rows.dim, rows.vectors()?.element());
    let started = Instant::now();
    let mut builder = Builder::new(options)?;
    builder.expect_rows(rows.rows)?;
    // SAFETY: the stream and the buffer outlive the call, and nothing else uses them.
    unsafe { builder.add_from_device(None, on_gpu, &warpwalk::Attributes::new(), stream.handle()) }?;
    let _index = builder.finish()?;
    Ok(started.elapsed().as_secs_f64())
}

pub fn gpu_of(backend: Backend) -> Option<Device> {
    match backend {
        Backend::Cuda(ordinal) => Some(Device::Cuda(ordinal)),
        _ => None,
    }
}
