//! Opens another library's index.

use std::path::Path;

use super::adopt;
use super::cagra;
use super::foreign::Foreign;
use super::hnswlib;
use super::input::Input;
use crate::format::validate;
use crate::graph::{NO_EDGE, Settings};
use crate::index::{Index, Target, in_live_pool};
use crate::types::{Backend, Device, LoadOptions, Metric, Result};
use crate::util::span;

/// How to read another library's index, and where it is to live.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    metric: Option<Metric>,
    placement: LoadOptions,
}

impl ImportOptions {
    /// Imports onto [`Device::Auto`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The metric that the index was built for. An hnswlib file needs it, as it does not name its own.
    /// A cuVS file does, and any other is then an error.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = Some(metric);
        self
    }

    /// Where the index lives.
    pub fn device(mut self, device: Device) -> Self {
        self.placement.device = device;
        self
    }

    /// As [`LoadOptions::keep_host_copy`].
    pub fn keep_host_copy(mut self, keep: bool) -> Self {
        self.placement.keep_host_copy = keep;
        self
    }

    /// As [`LoadOptions::rows_on_host`].
    pub fn rows_on_host(mut self, on_host: bool) -> Self {
        self.placement.rows_on_host = on_host;
        self
    }

    /// As [`LoadOptions::rows_on_disk`], in a temporary file. The import itself holds the rows in memory.
    pub fn rows_on_disk(mut self, on_disk: bool) -> Self {
        self.placement.rows_on_disk = on_disk;
        self
    }
}

impl Index {
    /// Opens an index that cuVS (CAGRA, saved with its rows) or hnswlib wrote, and keeps its graph.
    ///
    /// Lists of more than 32 edges are cut, and a row that no path led to gets an edge. Ids are hnswlib's
    /// labels, or cuVS's source ids or row numbers. Rows that hnswlib marked as deleted are removed rows.
    pub fn import(path: impl AsRef<Path>, options: &ImportOptions) -> Result<Self> {
        let _span = span!("import");
        let target = Target::open(options.placement.device)?;
        let path = path.as_ref();
        let foreign = in_live_pool(|| read_foreign(path, options.metric))?;
        let metric = foreign.metric;
        let built_on = Backend::Cpu;
        let stored = in_live_pool(|| adopt::adopt(foreign))?;
        let settings = Settings { metric, seed: 0, tuned: None, built_on };
        in_live_pool(|| Self::place(target, &stored, settings, &options.placement))
    }
}

fn read_foreign(path: &Path, metric: Option<Metric>) -> Result<Foreign> {
    let mut input = Input::open(path)?;
    let start = input.peek()?;
    let foreign = if cagra::recognises(start) {
        cagra::read(&mut input)?
    } else if hnswlib::recognises(start) {
        let unnamed = || input.unusable("an hnswlib file does not name its metric: give l2, cosine or ip");
        let metric = metric.ok_or_else(unnamed)?;
        hnswlib::read(&mut input, metric)?
    } else if start.starts_with(b"WARPWALK") {
        return Err(input.unusable("it is a warpwalk index already: load it"));
    } else {
        return Err(input.damaged("it is neither a cuVS CAGRA index nor an hnswlib one"));
    };
    input.finish()?;
    if let Some(given) = metric.filter(|&given| given != foreign.metric) {
        return Err(input.unusable(format!("its metric is {}, not {given}", foreign.metric)));
    }
    let len = foreign.ids.len();
    if let Some(at) = foreign.lists.iter().position(|&to| to != NO_EDGE && to as usize >= len) {
        let row = at / foreign.degree;
        let to = foreign.lists[at];
        return Err(input.damaged(format!("row {row} has an edge to {to}, past the {len} rows")));
    }
    validate::distinct_ids(
        "row",
        |row| foreign.ids[row as usize],
        len,
        &foreign.removed.iter().copied().collect(),
    )
    .map_err(|fault| input.unusable(fault))?;
    foreign.rows.view().check_values("row").map_err(|error| input.unusable(error))?;
    Ok(foreign)
}
