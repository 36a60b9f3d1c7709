//! Parquet, with a row for each hit.

use anyhow::{Context, Result};
use parquet::basic::Compression;
use parquet::data_type::{BoolType, DataType, FloatType, Int32Type, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::answers::{Answers, Hit};
use super::atomic::Output;

/// Few enough that writing needs a few megabytes, however many hits there are.
const GROUP_ROWS: usize = 1 << 16;

pub fn write(answers: &Answers, out: &mut Output) -> Result<()> {
    let schema = parse_message_type(&format!(
        "message neighbors {{
            required int64 query (integer(64, false));
            required int32 rank;
            required int64 id (integer(64, false));
            required float distance;
            {}
        }}",
        if answers.by_radius { "required boolean cut_short;" } else { "" }
    ))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(out, schema.into(), properties.into())?;
    let mut hits = answers.hits().peekable();
    while hits.peek().is_some() {
        let hits = Vec::from_iter(hits.by_ref().take(GROUP_ROWS));
        let mut group = file.next_row_group()?;
        // Parquet keeps an unsigned integer in the bits of a signed one.
        column::<Int64Type>(&mut group, &hits, |hit| hit.query as i64)?;
        column::<Int32Type>(&mut group, &hits, |hit| hit.rank as i32)?;
        column::<Int64Type>(&mut group, &hits, |hit| hit.id as i64)?;
        column::<FloatType>(&mut group, &hits, |hit| hit.distance)?;
        if answers.by_radius {
            column::<BoolType>(&mut group, &hits, |hit| hit.cut_short)?;
        }
        group.close()?;
    }
    file.close()?;
    Ok(())
}

fn column<T: DataType>(
    group: &mut SerializedRowGroupWriter<&mut Output>,
    hits: &[Hit],
    value: fn(&Hit) -> T::T,
) -> Result<()> {
    let mut column = group.next_column()?.context("the schema lacks a column")?;
    column.typed::<T>().write_batch(&Vec::from_iter(hits.iter().map(value)), None, None)?;
    Ok(column.close()?)
}
