//! The options that `search` and `knn-graph` share: how to search, and where the answers go.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use warpwalk::{Filter, Plan, SearchOptions};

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

    pub fn options(&self, k: usize) -> Result<SearchOptions> {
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
        Ok(match (read(&self.allow)?, read(&self.deny)?) {
            (None, None) => options,
            (None, Some(denied)) => options.filter(&Filter::deny(denied)),
            (Some(mut allowed), denied) => {
                let mut denied = denied.unwrap_or_default();
                denied.sort_unstable();
                allowed.retain(|id| denied.binary_search(id).is_err());
                options.filter(&Filter::allow(allowed))
            }
        })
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
