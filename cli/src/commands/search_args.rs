//! The options that `search` and `knn-graph` share: how to search, and where the answers go.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use warpwalk::{Device, Filter, Index, LoadOptions, Plan, SearchOptions};

use super::condition::Condition;
use super::files;
use crate::writers::{self, Answers};
use crate::{output, readers};

#[derive(clap::Args)]
pub struct SearchArgs {
    /// The share of the true neighbours to find, from 0.5 to 1 [default: 0.95, unless the index was tuned]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    recall: Option<f64>,
    /// In place of --recall: the same work for every query, whatever it finds
    #[arg(long, value_name = "X", allow_negative_numbers = true, conflicts_with = "recall")]
    pub effort: Option<f32>,
    /// Scan every row, and miss no neighbour
    #[arg(long, conflicts_with_all = ["recall", "effort"])]
    exact: bool,
    /// Only the rows whose ids are in this file, one a line
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// None of the rows whose ids are in this file, even if allowed
    #[arg(long, value_name = "FILE")]
    deny: Option<PathBuf>,
    /// Only the rows whose attributes pass, as in 'time>=100', 'tenant in a,b' or 'tags contains new'; all must hold
    #[arg(long = "where", value_name = "TEST")]
    conditions: Vec<Condition>,
    /// Print one JSON object a query
    #[arg(long)]
    json: bool,
    /// Write the answers to a .npz, .csv or .parquet file
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    out: Option<PathBuf>,
}

impl SearchArgs {
    /// Refuses an `--out` that would fail, or replace one of `inputs`, before any work is done.
    pub fn check_out(&self, inputs: &[&PathBuf]) -> Result<()> {
        let Some(path) = &self.out else { return Ok(()) };
        writers::writer_for(path)?;
        files::check_target(path, inputs.iter().copied().chain(&self.allow).chain(&self.deny))
    }

    /// It reads only the head of the `index` file, so a slip shows before a long load.
    pub fn options(&self, k: usize, index: &Path) -> Result<SearchOptions> {
        let mut options = SearchOptions::new(k);
        if let Some(recall) = self.recall {
            options = options.recall(recall);
        }
        if let Some(effort) = self.effort {
            options = options.effort(effort);
        }
        if self.exact {
            options = options.plan(Plan::Exact);
        }
        let read = |path: &Option<PathBuf>| path.as_deref().map(readers::read_ids).transpose();
        let mut filters = Vec::from_iter(read(&self.allow)?.map(Filter::allow));
        filters.extend(read(&self.deny)?.map(Filter::deny));
        if !self.conditions.is_empty() {
            let attributes = Index::info_of_file(index, &LoadOptions::new().device(Device::Cpu))?.attributes;
            for condition in &self.conditions {
                filters.push(condition.filter(&attributes).context("--where")?);
            }
        }
        Ok(filters
            .into_iter()
            .reduce(|a, b| a & b)
            .into_iter()
            .fold(options, |options, all| options.filter(&all)))
    }

    pub fn deliver(&self, answers: &Answers, took: Duration, out: &mut dyn Write) -> Result<()> {
        match &self.out {
            Some(path) => writers::replace(path, |file| writers::writer_for(path)?(answers, file))?,
            None if self.json => writers::write_json(answers, out)?,
            None => writers::write_table(answers, out)?,
        }
        out.flush()?;
        let queries = output::count(answers.queries.len(), "query", "queries");
        let milliseconds = took.as_secs_f64() * 1e3;
        let backend = answers.found.backend();
        let plan = answers.found.plan();
        let scanned = answers.found.scanned();
        // JSON goes to programs, which need to hear only of what they did not ask for.
        if !self.json || (plan == Plan::Graph && scanned > 0) {
            output::note(format_args!(
                "{queries} on {backend}, {plan} plan, in {milliseconds:.1} ms; {scanned} scanned"
            ));
        }
        Ok(())
    }
}
