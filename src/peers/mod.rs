//! The index files of other libraries: cuVS's CAGRA and hnswlib in, and hnswlib out.

mod adopt;
mod cagra;
mod cut;
mod effort;
mod hnswlib;
mod input;
mod levels;
mod point;

use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use self::input::Input;
use self::levels::Levels;
use crate::contents::Settings;
use crate::device::{Backend, Device};
use crate::error::Result;
use crate::format::{self, validate};
use crate::graph::NO_EDGE;
use crate::index::Index;
use crate::metric::Metric;
use crate::options::LoadOptions;
use crate::trace::span;
use crate::vectors::Rows;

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
}

/// An index as another library's file has it. Its rows go by their numbers there.
struct Foreign {
    metric: Metric,
    rows: Rows,
    ids: Vec<u64>,
    /// Rising.
    removed: Vec<u32>,
    /// `degree` places for each row, in any order; [`NO_EDGE`] in those that are unused.
    lists: Vec<u32>,
    degree: usize,
}

impl Foreign {
    fn read(path: &Path, metric: Option<Metric>) -> Result<Self> {
        let mut input = Input::open(path)?;
        let start = input.peek()?;
        let foreign = if cagra::recognises(start) {
            cagra::read(&mut input)?
        } else if hnswlib::recognises(start) {
            let unnamed =
                || input.unusable("an hnswlib file does not name its metric: give l2, cosine or ip");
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
        validate::distinct_ids("row", &foreign.ids, &foreign.removed)
            .map_err(|fault| input.unusable(fault))?;
        foreign.rows.view().check_values("row").map_err(|error| input.unusable(error))?;
        Ok(foreign)
    }

    fn neighbours(&self, row: u32) -> impl Iterator<Item = u32> {
        let list = self.lists[row as usize * self.degree..][..self.degree].iter().copied();
        list.filter(move |&other| other != NO_EDGE && other != row)
    }
}

impl Index {
    /// Opens an index that cuVS (CAGRA, saved with its rows) or hnswlib wrote, and keeps its graph.
    ///
    /// Lists of more than 32 edges are cut, and a row that no path led to gets an edge. Ids are hnswlib's
    /// labels, or cuVS's source ids or row numbers. Rows that hnswlib marked as deleted are removed rows.
    pub fn import(path: impl AsRef<Path>, options: &ImportOptions) -> Result<Self> {
        let _span = span!("import");
        let gpu = crate::cuda::select(options.placement.device)?;
        let foreign = Foreign::read(path.as_ref(), options.metric)?;
        let metric = foreign.metric;
        let built_on = Backend::Cpu;
        let (contents, edits) = adopt::adopt(foreign);
        let mut settings = Settings { metric, seed: 0, effort: 1.0, tuned: false, built_on };
        settings.effort = effort::default_effort(&contents, &settings)?;
        Self::place(gpu, Arc::new(contents), settings, &edits, &options.placement)
    }

    /// Writes a file for hnswlib's `load_index`, atomically as [`save`](Self::save) does. Its space is the
    /// metric's name, and its labels are the ids. Rows become `f32`, of unit length under the cosine.
    ///
    /// Removed rows are left out, which takes a rebuild of a copy of the index.
    pub fn export_hnswlib(&self, path: impl AsRef<Path>) -> Result<()> {
        let _span = span!("export_hnswlib");
        let (settings, mut contents, edits) = self.to_host()?;
        if !edits.removed.is_empty() {
            let copy = Self::place(self.pin().store.gpu(), contents, settings, &edits, &self.0.placement)?;
            copy.compact()?;
            contents = copy.to_host()?.1;
        }
        let upper = Levels::build(&contents, settings.metric)?;
        format::replace(path.as_ref(), |file| {
            hnswlib::write(&mut BufWriter::with_capacity(1 << 20, file), &contents, settings.metric, &upper)
        })
    }
}
