//! pandas's `RangeIndex`: an evenly spaced index gets no column, and is kept in the file's metadata.

use anyhow::{Result, anyhow, ensure};
use parquet::file::metadata::FileMetaData;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// What pandas calls the column of any other index that has no name.
const UNNAMED: &str = "__index_level_0__";

#[derive(Deserialize)]
struct Metadata<'a> {
    /// Each is a range, or the name of a column.
    #[serde(borrow)]
    index_columns: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct RangeIndex {
    name: Value,
    start: i64,
    /// It lies past the last value, so it may not fit an `i64`.
    stop: i128,
    step: i64,
}

impl RangeIndex {
    pub fn find(file: &FileMetaData) -> serde_json::Result<Option<Self>> {
        let entry = file.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
        let Some(json) = entry.and_then(|entry| entry.value.as_ref()) else { return Ok(None) };
        let metadata: Metadata = serde_json::from_str(json)?;
        let range = metadata.index_columns.iter().find(|index| index.get().starts_with('{'));
        range.map(|range| serde_json::from_str(range.get())).transpose()
    }

    pub fn name(&self) -> String {
        match &self.name {
            Value::Null => UNNAMED.to_owned(),
            Value::String(name) => name.clone(),
            other => other.to_string(),
        }
    }

    /// Whether it is what a frame has when nobody gave it an index.
    pub fn is_default(&self) -> bool {
        self.name.is_null() && self.start == 0 && self.step == 1
    }

    pub fn ids(&self, rows: usize) -> Result<Vec<u64>> {
        let Self { start, stop, step, .. } = *self;
        let value = |row: usize| i128::from(start) + row as i128 * i128::from(step);
        let holds = |row: usize| if step > 0 { value(row) < stop } else { value(row) > stop };
        // PyArrow keeps a table's metadata when it slices, filters or joins it.
        ensure!(
            (rows == 0 || holds(rows - 1)) && !holds(rows),
            "pandas's index is range({start}, {stop}, {step}), which does not fit the file's {rows} rows: \
             save the frame with index=True before it is split or filtered"
        );
        let id = |row| {
            let value = value(row);
            u64::try_from(value).map_err(|_| anyhow!("row {row}: the id {value} is below 0"))
        };
        (0..rows).map(id).collect()
    }
}
