//! Prints measurements as they come, as JSON lines or as a table.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use warpwalk::Info;

use super::batch::Split;
use super::build::Built;
use super::point::{Latency, Point, Setting};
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
    Build {
        seconds: f64,
        rows: usize,
        dim: usize,
    },
    #[serde(rename = "gpu_build")]
    GpuBuild {
        seconds: f64,
    },
    Memory {
        bytes: usize,
    },
    Batch(Search),
    Asked {
        best_fixed_qps: f64,
        #[serde(flatten)]
        search: Search,
    },
    Single(Search),
    Threads(Search),
    Async(Search),
    Filter {
        allowed: f64,
        far: bool,
        #[serde(flatten)]
        search: Search,
    },
    Tenants {
        tenants: usize,
        #[serde(flatten)]
        search: Search,
    },
    Writes {
        history: &'static str,
        rows_a_second: f64,
        #[serde(flatten)]
        search: Search,
    },
    Recall {
        recall: f64,
        effort: f32,
        k: usize,
        batch: usize,
        queries: usize,
    },
    Scale {
        seconds: f64,
        rows: usize,
        dim: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        bytes: Option<usize>,
        found: usize,
        sought: usize,
    },
}

#[derive(Serialize)]
struct Search {
    recall: f64,
    qps: f64,
    #[serde(skip)]
    setting: Setting,
    effort: Option<f32>,
    asked: Option<f64>,
    plan: String,
    scanned: f64,
    k: usize,
    threads: usize,
    #[serde(flatten)]
    split: Option<Split>,
    #[serde(flatten)]
    latency: Option<Latency>,
}

impl Search {
    fn new(point: &Point, k: usize, threads: usize, split: Option<Split>) -> Self {
        let &Point { setting, recall, qps, plan, scanned, latency } = point;
        let (effort, asked) = match setting {
            Setting::Effort(effort) => (Some(effort), None),
            Setting::Recall(asked) => (None, Some(asked)),
        };
        let plan = plan.to_string();
        Self { recall, qps, setting, effort, asked, plan, scanned, k, threads, split, latency }
    }

    fn describe(&self, work: &str) -> String {
        let Self { recall, qps, setting, plan, k, .. } = self;
        let scanned = 100.0 * self.scanned;
        let times = |Latency { p50_us, p99_us, .. }| format!(", p50 {p50_us:.1} µs, p99 {p99_us:.1} µs");
        let times = self.latency.map(times).unwrap_or_default();
        format!(
            "{work}: recall@{k} {recall:.4}, {qps:.0} queries/s{times} ({setting}, {plan}, {scanned:.1}% scanned)"
        )
    }
}

impl<'a> Report<'a> {
    pub fn new(out: &'a mut dyn Write, json: bool, set: &'a str, info: Info, k: usize) -> Self {
        Self { out, json, set, info, k }
    }

    pub fn build(&mut self, seconds: f64) -> Result<()> {
        let Info { len: rows, dim, element, metric, backend, .. } = self.info;
        let set = self.set;
        let text = format!("{set}: {rows} x {dim} {element}, {metric}, built on {backend} in {seconds:.3} s");
        self.print(Measurement::Build { seconds, rows, dim }, &text)
    }

    pub fn gpu_build(&mut self, seconds: f64) -> Result<()> {
        self.print(Measurement::GpuBuild { seconds }, &format!("built from GPU memory in {seconds:.3} s"))
    }

    pub fn memory(&mut self, bytes: usize) -> Result<()> {
        self.print(Measurement::Memory { bytes }, &memory_text(bytes))
    }

    pub fn curve_heading(&mut self) -> Result<()> {
        if !self.json {
            writeln!(self.out, "effort  {:>12}   queries/s  plan", format!("recall@{}", self.k))?;
        }
        Ok(())
    }

    pub fn curve(&mut self, point: &Point) -> Result<()> {
        let &Point { recall, qps, plan, .. } = point;
        let effort = point.effort();
        let text = format!("{effort:>6.3}  {recall:>12.4}  {qps:>10.0}  {plan}");
        self.print(Measurement::Batch(Search::new(point, self.k, 1, None)), &text)
    }

    pub fn asked(&mut self, point: &Point, split: Split, best_fixed_qps: f64) -> Result<()> {
        let search = Search::new(point, self.k, 1, Some(split));
        let text = format!("{}; with hindsight {best_fixed_qps:.0} queries/s", search.describe("one batch"));
        self.print(Measurement::Asked { best_fixed_qps, search }, &text)
    }

    pub fn batches(&mut self, point: &Point, k: usize, split: Split) -> Result<()> {
        let search = Search::new(point, k, 1, Some(split));
        let text = search.describe(&format!("batches of {}", split.batch));
        self.print(Measurement::Batch(search), &text)
    }

    pub fn single(&mut self, point: &Point, split: Split) -> Result<()> {
        let search = Search::new(point, self.k, 1, Some(split));
        let text = search.describe("one query");
        self.print(Measurement::Single(search), &text)
    }

    pub fn threads(&mut self, point: &Point, threads: usize) -> Result<()> {
        let search = Search::new(point, self.k, threads, None);
        let text = search.describe(&format!("{threads} threads"));
        self.print(Measurement::Threads(search), &text)
    }

    pub fn in_flight(&mut self, point: &Point, calls: usize) -> Result<()> {
        let search = Search::new(point, self.k, calls, None);
        let text = search.describe(&format!("{calls} in flight"));
        self.print(Measurement::Async(search), &text)
    }

    pub fn filter(&mut self, point: &Point, allowed: f64, far: bool) -> Result<()> {
        let search = Search::new(point, self.k, 1, None);
        let text = search.describe(&format!(
            "{}% allowed, {}",
            100.0 * allowed,
            if far { "far off" } else { "at random" }
        ));
        self.print(Measurement::Filter { allowed, far, search }, &text)
    }

    pub fn tenants(&mut self, point: &Point, tenants: usize) -> Result<()> {
        let search = Search::new(point, self.k, 1, None);
        let text = search.describe(&format!("{tenants} tenants in one batch"));
        self.print(Measurement::Tenants { tenants, search }, &text)
    }

    pub fn writes(&mut self, point: &Point, history: &'static str, rows_a_second: f64) -> Result<()> {
        let search = Search::new(point, self.k, 1, None);
        let text = search.describe(&format!("{history}, at {rows_a_second:.0} rows/s"));
        self.print(Measurement::Writes { history, rows_a_second, search }, &text)
    }

    pub fn recall(&mut self, point: &Point, split: Split) -> Result<()> {
        let recall = point.recall;
        let effort = point.effort();
        let Split { batch, queries } = split;
        let k = self.k;
        let text = format!("{queries} queries in calls of {batch}: recall@{k} {recall:.4} (effort {effort})");
        self.print(Measurement::Recall { recall, effort, k, batch, queries }, &text)
    }

    pub fn scale(
        &mut self,
        &Built { seconds, bytes, .. }: &Built,
        found: usize,
        sought: usize,
    ) -> Result<()> {
        let Info { len: rows, dim, backend, .. } = self.info;
        let memory = bytes.map(|bytes| format!("; {}", memory_text(bytes))).unwrap_or_default();
        let text = format!(
            "{rows} rows: built on {backend} in {seconds:.3} s{memory}; \
             {found} of the last {sought} find themselves"
        );
        self.print(Measurement::Scale { seconds, rows, dim, bytes, found, sought }, &text)
    }

    fn print(&mut self, measurement: Measurement, text: &str) -> Result<()> {
        if self.json {
            let Info { backend, element, metric, degree, .. } = self.info;
            let backend = backend.to_string();
            let element = element.to_string();
            let metric = metric.to_string();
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

fn memory_text(bytes: usize) -> String {
    format!("{:.1} MB of device memory", bytes as f64 / 1e6)
}
