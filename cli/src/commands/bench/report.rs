//! Prints measurements as they come, as JSON lines or as a table.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use warpwalk::Info;

use super::sweep::Point;
use crate::output;

pub struct Report<'a> {
    out: &'a mut dyn Write,
    json: bool,
    set: &'a str,
    info: Info,
    k: usize,
}

#[derive(Serialize)]
struct Line<'a> {
    set: &'a str,
    #[serde(flatten)]
    measurement: Measurement,
    backend: String,
    #[serde(rename = "type")]
    element: String,
    metric: String,
    degree: usize,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Measurement {
    Build { seconds: f64, rows: usize, dim: usize },
    Batch { recall: f64, qps: f64, effort: f32, plan: String, k: usize, threads: usize },
}

impl<'a> Report<'a> {
    pub fn new(out: &'a mut dyn Write, json: bool, set: &'a str, info: Info, k: usize) -> Self {
        Self { out, json, set, info, k }
    }

    pub fn build(&mut self, seconds: f64) -> Result<()> {
        let Info { len: rows, dim, element, metric, backend, .. } = self.info;
        let (set, recall) = (self.set, format!("recall@{}", self.k));
        let text = format!(
            "{set}: {rows} x {dim} {element}, {metric}, built on {backend} in {seconds:.3} s\n\
             effort  {recall:>12}   queries/s  plan"
        );
        self.print(Measurement::Build { seconds, rows, dim }, &text)
    }

    pub fn batch(&mut self, &Point { effort, recall, qps, plan }: &Point) -> Result<()> {
        let mark = if effort == self.info.effort { "  (default)" } else { "" };
        let text = format!("{effort:>6.3}  {recall:>12.4}  {qps:>10.0}  {plan}{mark}");
        let (plan, k) = (plan.to_string(), self.k);
        self.print(Measurement::Batch { recall, qps, effort, plan, k, threads: 1 }, &text)
    }

    fn print(&mut self, measurement: Measurement, text: &str) -> Result<()> {
        if self.json {
            let Info { backend, element, metric, degree, .. } = self.info;
            let (backend, element, metric) = (backend.to_string(), element.to_string(), metric.to_string());
            output::json_line(
                self.out,
                &Line { set: self.set, measurement, backend, element, metric, degree },
            )?;
        } else {
            writeln!(self.out, "{text}")?;
        }
        Ok(self.out.flush()?)
    }
}
