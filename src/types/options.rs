//! What a caller may choose when building and loading.

use std::fmt;
use std::sync::Arc;

use super::device::Device;
use super::error::{Advice, Error, ErrorKind, Result};
use super::metric::Metric;

/// How to build an index.
#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    pub(crate) metric: Metric,
    pub(crate) seed: u64,
    pub(crate) placement: LoadOptions,
    pub(crate) progress: Progress,
}

impl BuildOptions {
    /// Builds for `metric`, on [`Device::Auto`].
    pub fn new(metric: Metric) -> Self {
        Self { metric, ..Self::default() }
    }

    /// Where the index is built and lives.
    pub fn device(mut self, device: Device) -> Self {
        self.placement.device = device;
        self
    }

    /// Seeds the build's random choices. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// As [`LoadOptions::keep_host_copy`].
    pub fn keep_host_copy(mut self, keep: bool) -> Self {
        self.placement.keep_host_copy = keep;
        self
    }

    /// As [`LoadOptions::rows_on_host`]. The build does not put the rows on the GPU either.
    pub fn rows_on_host(mut self, on_host: bool) -> Self {
        self.placement.rows_on_host = on_host;
        self
    }

    /// Calls `report` now and then with the share of the build that is done, from 0 to 1.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.progress.report = Some(Arc::new(report));
        self
    }

    /// Calls `stop` now and then, and ends the build with [`ErrorKind::Cancelled`] once it says so.
    pub fn cancel_when(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.progress.stop = Some(Arc::new(stop));
        self
    }
}

#[derive(Clone, Default)]
pub(crate) struct Progress {
    report: Option<Arc<dyn Fn(f32) + Send + Sync>>,
    stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Progress {
    /// Fails if the caller wants the build to stop.
    pub fn report(&self, share: f32) -> Result<()> {
        if let Some(report) = &self.report {
            report(share);
        }
        match &self.stop {
            Some(stop) if stop() => {
                Err(Error::new(ErrorKind::Cancelled, Advice::Retry, "the build was cancelled"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.report.is_some() { "reported" } else { "unreported" })
    }
}

/// Where and how a loaded index lives.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub(crate) device: Device,
    pub(crate) keep_host_copy: bool,
    pub(crate) rows_on_host: bool,
}

impl LoadOptions {
    /// Loads onto [`Device::Auto`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Where the index lives.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Keeps a GPU index in host memory too, so that [`save`](crate::Index::save) and
    /// [`copy_to`](crate::Index::copy_to) still work after a fault of the device.
    pub fn keep_host_copy(mut self, keep: bool) -> Self {
        self.keep_host_copy = keep;
        self
    }

    /// Keeps the full rows in page-locked host memory, so that the GPU holds only their codes, edges and
    /// ids. The CPU back end ignores it, and a file does not record it.
    ///
    /// A walk then reads its last few candidates over PCIe, which lowers throughput. The exact plan reads
    /// every row that way, and so does each step of a walk on data that 8-bit codes cannot resolve.
    pub fn rows_on_host(mut self, on_host: bool) -> Self {
        self.rows_on_host = on_host;
        self
    }
}
