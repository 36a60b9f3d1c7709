//! `warpwalk info`: describes an index file, from its head.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use warpwalk::{Index, LoadOptions};

use super::placement::DeviceArg;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// An index file, from `warpwalk build`
    index: PathBuf,
    #[command(flatten)]
    device: DeviceArg,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Description {
    rows: usize,
    removed: usize,
    dim: usize,
    element: String,
    metric: String,
    degree: usize,
    recall: Option<f64>,
    effort: f32,
    seed: u64,
    built_on: String,
    backend: String,
    /// The type of each, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, String>,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let info = Index::info_of_file(&args.index, &LoadOptions::new().device(args.device.device))?;
    let description = Description {
        rows: info.len,
        removed: info.removed,
        dim: info.dim,
        element: info.element.to_string(),
        metric: info.metric.to_string(),
        degree: info.degree,
        recall: info.recall,
        effort: info.effort,
        seed: info.seed,
        built_on: info.built_on.to_string(),
        backend: info.backend.to_string(),
        attributes: info.attributes.into_iter().map(|(name, kind)| (name, kind.to_string())).collect(),
    };
    if args.json {
        return Ok(output::json_line(out, &description)?);
    }
    let Description {
        rows,
        removed,
        dim,
        element,
        metric,
        degree,
        recall,
        effort,
        seed,
        built_on,
        backend,
        attributes,
    } = description;
    let default = recall.map_or(format!("effort   {effort}"), |recall| format!("recall   {recall}"));
    writeln!(
        out,
        "rows     {rows}\n\
         removed  {removed}\n\
         dim      {dim}\n\
         element  {element}\n\
         metric   {metric}\n\
         degree   {degree}\n\
         {default}\n\
         seed     {seed}\n\
         built on {built_on}\n\
         backend  {backend}"
    )?;
    Ok(attributes.iter().try_for_each(|(name, kind)| writeln!(out, "column   {name:?}: {kind}"))?)
}
