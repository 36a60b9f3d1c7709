//! What a caller may choose when building, loading and saving.

use std::path::PathBuf;
use std::sync::Arc;

use super::device::Device;
use super::element::ElementType;
use super::error::{Error, Result};
use super::metric::Metric;
use super::progress::Progress;

/// How to build an index.
#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    pub(crate) metric: Metric,
    pub(crate) seed: u64,
    pub(crate) element: Option<ElementType>,
    pub(crate) memory_budget: Option<usize>,
    pub(crate) placement: LoadOptions,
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

    /// The type in which rows are stored, if not their own. [`ElementType::F16`] and `Bf16` halve the size of floats by
    /// rounding them, and distances are then to the rounded rows. A value that the type cannot hold is an error.
    pub fn element(mut self, element: ElementType) -> Self {
        self.element = Some(element);
        self
    }

    /// The most GPU memory that the build may hold at once, the index included. The default is what is free.
    /// It changes how long a build takes and whether it fits, but never the index. The CPU back end ignores it.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = Some(bytes);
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

    /// As [`LoadOptions::rows_on_disk`], in a file of the build's own in the [`temp_dir`](Self::temp_dir).
    pub fn rows_on_disk(mut self, on_disk: bool) -> Self {
        self.placement.rows_on_disk = on_disk;
        self
    }

    /// As [`LoadOptions::temp_dir`].
    pub fn temp_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.placement.temp_dir = Some(folder.into());
        self
    }

    /// Calls `report` now and then with the share of the build that is done, from 0 to 1.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.placement.progress.report = Some(Arc::new(report));
        self
    }

    /// Calls `stop` now and then, and ends the build with [`Cancelled`](super::ErrorKind::Cancelled) once it says so.
    pub fn cancel_when(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.placement.progress.stop = Some(Arc::new(stop));
        self
    }
}

/// Where an index keeps its full rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RowHome {
    /// The CPU's is host memory.
    Device,
    Host,
    Disk,
}

/// Where and how a loaded index lives.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub(crate) device: Device,
    pub(crate) keep_host_copy: bool,
    pub(crate) rows_on_host: bool,
    pub(crate) rows_on_disk: bool,
    pub(crate) temp_dir: Option<PathBuf>,
    pub(crate) progress: Progress,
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
    /// A search then reads its last few candidates from there, which lowers throughput.
    pub fn rows_on_host(mut self, on_host: bool) -> Self {
        self.rows_on_host = on_host;
        self
    }

    /// Leaves the full rows in the file, so that memory holds only their codes, edges and ids. A search reads
    /// its last few candidates from there, and checks each against its checksum. So if the file is replaced the
    /// index goes on with the old one, and if it is damaged a search fails.
    ///
    /// Searches of GPU memory, on a stream or prepared, are refused.
    pub fn rows_on_disk(mut self, on_disk: bool) -> Self {
        self.rows_on_disk = on_disk;
        self
    }

    /// Where [`rows_on_disk`](Self::rows_on_disk) keeps rows that are in no index file, as after a rebuild. The
    /// default is [`std::env::temp_dir`]. The file has no name, and ends with the index.
    pub fn temp_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.temp_dir = Some(folder.into());
        self
    }

    /// Calls `report` now and then with the share of the load that is done, from 0 to 1.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.progress.report = Some(Arc::new(report));
        self
    }

    /// Calls `stop` now and then, and ends the load with [`Cancelled`](super::ErrorKind::Cancelled) once it says so.
    pub fn cancel_when(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.progress.stop = Some(Arc::new(stop));
        self
    }

    pub(crate) fn row_home(&self) -> Result<RowHome> {
        match (self.rows_on_host, self.rows_on_disk) {
            (false, false) => Ok(RowHome::Device),
            (true, false) => Ok(RowHome::Host),
            (false, true) => Ok(RowHome::Disk),
            (true, true) => Err(Error::invalid("an index takes rows_on_host or rows_on_disk, not both")),
        }
    }
}

/// How to watch a save.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    pub(crate) progress: Progress,
}

impl SaveOptions {
    /// Saves unwatched.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `report` now and then with the share of the save that is done, from 0 to 1.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.progress.report = Some(Arc::new(report));
        self
    }

    /// Calls `stop` now and then, and ends the save with [`Cancelled`](super::ErrorKind::Cancelled) once it says
    /// so. The old file then stays.
    pub fn cancel_when(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.progress.stop = Some(Arc::new(stop));
        self
    }
}
