//! Opens another library's index.

use std::path::Path;

use super::adopt;
use super::cagra;
use super::faiss;
use super::foreign::{Foreign, Lists};
use super::hnswlib;
use super::input::Input;
use crate::format::validate;
use crate::graph::{NO_EDGE, Settings};
use crate::index::{Builder, Index, Target, in_live_pool};
use crate::types::{Backend, BuildOptions, Device, LoadOptions, Metric, Result};
use crate::util::span;

/// How far from 1 the length of a normalised row may be, if it was rounded to 16 bits on its way.
const UNIT_SLACK: f32 = 0.01;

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
    /// The other files do, and any other is then an error; but unit rows under the inner product may take the cosine.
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

    /// As [`LoadOptions::progress`], for the build or the load that follows the reading of the file.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.placement = self.placement.progress(report);
        self
    }

    /// As [`LoadOptions::cancel_when`], for the same.
    pub fn cancel_when(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.placement = self.placement.cancel_when(stop);
        self
    }
}

impl Index {
    /// Opens an index that FAISS, cuVS or hnswlib wrote. A graph is kept, and an index with none is built.
    ///
    /// | Library | Kinds | Ids |
    /// |---|---|---|
    /// | FAISS | Flat, HNSWFlat, HNSWCagra and IVFFlat, bare or under IDMap or IDMap2 | those that its search gives |
    /// | cuVS | CAGRA, saved with its rows | the source ids, or row numbers |
    /// | hnswlib | of `f32` rows | the labels; deleted rows become removed rows |
    ///
    /// Lists of more than 32 edges are cut, and a row that no path led to gets an edge.
    pub fn import(path: impl AsRef<Path>, options: &ImportOptions) -> Result<Self> {
        let _span = span!("import");
        options.placement.row_home()?;
        let target = Target::open(options.placement.device)?;
        let path = path.as_ref();
        let mut foreign = in_live_pool(|| read_foreign(path, options.metric))?;
        let Some(lists) = foreign.lists.take() else { return build(target, foreign, &options.placement) };
        let metric = foreign.metric;
        let built_on = Backend::Cpu;
        let stored = in_live_pool(|| adopt::adopt(foreign, lists))?;
        let settings = Settings { metric, seed: 0, tuned: None, built_on };
        in_live_pool(|| Self::place(target, &stored, settings, &options.placement))
    }
}

fn build(target: Target, foreign: Foreign, placement: &LoadOptions) -> Result<Index> {
    let options = BuildOptions { placement: placement.clone(), ..BuildOptions::new(foreign.metric) };
    let mut builder = Builder::on(target, &options);
    builder.expect_rows(foreign.ids.len())?;
    builder.add(Some(&foreign.ids), foreign.rows.view())?;
    // The builder has its own copy.
    drop(foreign);
    builder.finish_distinct()
}

fn read_foreign(path: &Path, metric: Option<Metric>) -> Result<Foreign> {
    let mut input = Input::open(path)?;
    let start = input.peek()?;
    let mut foreign = if cagra::recognises(start) {
        cagra::read(&mut input)?
    } else if faiss::recognises(start) {
        faiss::read(&mut input)?
    } else if hnswlib::recognises(start) {
        let unnamed = || input.unusable("an hnswlib file does not name its metric: give l2, cosine or ip");
        let metric = metric.filter(|&metric| metric != Metric::Hamming).ok_or_else(unnamed)?;
        hnswlib::read(&mut input, metric)?
    } else if start.starts_with(b"WARPWALK") {
        return Err(input.unusable("it is a warpwalk index already: load it"));
    } else {
        return Err(input.damaged("it is not an index of FAISS, cuVS (CAGRA) or hnswlib"));
    };
    input.finish()?;
    let len = foreign.ids.len();
    if let Some(Lists { places, degree }) = &foreign.lists
        && let Some(at) = places.iter().position(|&to| to != NO_EDGE && to as usize >= len)
    {
        let (row, to) = (at / degree, places[at]);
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
    if let Some(given) = metric {
        check_metric(&foreign, given).map_err(|fault| input.unusable(fault))?;
        foreign.metric = given;
    }
    Ok(foreign)
}

/// The inner product of unit rows is how FAISS has the cosine, and ranks them as that does.
fn check_metric(Foreign { metric, rows, .. }: &Foreign, given: Metric) -> Result<(), String> {
    let fault = format!("its metric is {metric}, not {given}");
    if (*metric, given) != (Metric::InnerProduct, Metric::Cosine) {
        return if *metric == given { Ok(()) } else { Err(fault) };
    }
    let rows = rows.view();
    let length = |row| rows.wide_row(row).iter().map(|x| x * x).sum::<f32>().sqrt();
    let mut lengths = (0..rows.len()).map(|row| (row, length(row)));
    match lengths.find(|&(_, length)| length != 0.0 && (length - 1.0).abs() > UNIT_SLACK) {
        Some((row, length)) => Err(format!("{fault}, and row {row} has length {length}, not 1")),
        None => Ok(()),
    }
}
