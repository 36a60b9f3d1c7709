//! Times a build, and measures the device memory that its index holds.

use std::time::Instant;

use warpwalk::{Backend, BuildOptions, Device, Index, Result, Vectors, gpu};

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

pub fn gpu_of(backend: Backend) -> Option<Device> {
    match backend {
        Backend::Cuda(ordinal) => Some(Device::Cuda(ordinal)),
        _ => None,
    }
}
