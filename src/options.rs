//! What a caller may choose when building, loading and searching.

use std::fmt;
use std::sync::Arc;

use crate::device::Device;
use crate::error::{Advice, Error, ErrorKind, Result};
use crate::filter::{Filter, Filters};
use crate::metric::Metric;
use crate::plan::{MAX_K, Plan, Request};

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

/// What a search should find, and how hard it should try.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    k: usize,
    effort: Option<f32>,
    plan: Option<Plan>,
    pub(crate) filters: Filters,
    pub(crate) timed: bool,
}

impl SearchOptions {
    /// Finds the `k` nearest rows. `k` is from 1 to 16,384.
    pub fn new(k: usize) -> Self {
        Self { k, effort: None, plan: None, filters: Filters::None, timed: false }
    }

    /// Trades speed for recall: any number above 0, and twice the effort is about twice the work.
    /// The default is the index's own, [`Info::effort`](crate::Info::effort).
    pub fn effort(mut self, effort: f32) -> Self {
        self.effort = Some(effort);
        self
    }

    /// Returns only rows that `filter` allows, in place of any filter given before.
    pub fn filter(mut self, filter: &Filter) -> Self {
        self.filters = Filters::Shared(filter.clone());
        self
    }

    /// Gives each query its own filter, in place of any given before. Queries that have clones of one
    /// filter are searched together. Only searches of queries in host memory take this.
    pub fn filter_each(mut self, filters: &[Filter]) -> Self {
        self.filters = Filters::Each(filters.into());
        self
    }

    /// Insists on a plan; by default the faster one is taken. A `k` above 2,048 is always exact, and so is
    /// a search whose filter leaves too few rows for a walk to find.
    pub fn plan(mut self, plan: Plan) -> Self {
        self.plan = Some(plan);
        self
    }

    /// Measures a [`search_on_stream`](crate::Index::search_on_stream) on the GPU, for
    /// [`PendingSearch::elapsed`](crate::gpu::PendingSearch::elapsed). Other searches ignore it.
    pub fn timed(mut self, timed: bool) -> Self {
        self.timed = timed;
        self
    }

    pub(crate) fn checked(&self, default_effort: f32) -> Result<Request> {
        let k = self.k;
        let effort = self.effort.unwrap_or(default_effort);
        if !(1..=MAX_K).contains(&k) {
            return Err(Error::invalid(format!("k is {k}, but must be from 1 to {MAX_K}")));
        }
        if !(effort.is_finite() && effort > 0.0) {
            return Err(Error::invalid(format!("effort is {effort}, but must be a finite number above 0")));
        }
        Ok(Request { k, effort, plan: self.plan })
    }
}
