//! What `add`, `remove` and `compact` share: one turn at an index file, and a report.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use warpwalk::Index;

use super::placement::PlacementArgs;
use crate::output;

/// How many rows each thing was done to.
pub type Counts = Vec<(&'static str, usize)>;

#[derive(clap::Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    placement: PlacementArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl ChangeArgs {
    pub fn apply(
        &self,
        path: &Path,
        out: &mut dyn Write,
        change: impl FnOnce(&Index) -> Result<Counts>,
    ) -> Result<()> {
        let (counts, info) = self.placement.update(path, |index| Ok((change(index)?, index.info())))?;
        if self.json {
            let mut report = serde_json::Value::from_iter(counts);
            report["rows"] = info.len.into();
            report["backend"] = info.backend.to_string().into();
            return Ok(output::json_line(out, &report)?);
        }
        let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
        let name = path.display();
        let rows = output::count(info.len, "row", "rows");
        Ok(writeln!(out, "{name}: {} on {}; it has {rows}", counts.join(", "), info.backend)?)
    }
}
