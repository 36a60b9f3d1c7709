//! One column of a Parquet file, read as an attribute.

use anyhow::{Context, Result, bail, ensure};
use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::file::reader::FileReader;

use super::column::{BATCH_ROWS, Column};
use crate::readers::attributes::{Cell, Cells};
use crate::readers::packed::Scalar;

impl Column {
    /// Dates and times are the whole numbers that the file stores.
    pub fn cells(&self) -> Result<Cells> {
        let physical = self.schema.physical_type();
        let is_plain = self.schema.converted_type() != ConvertedType::DECIMAL
            && self.schema.max_rep_level() <= i16::from(physical == Type::BYTE_ARRAY);
        let cells = match (physical, self.scalar()) {
            (_, Some(Scalar::U64)) if is_plain => {
                self.read_cells::<Int64Type>(|&x| Cell::whole((x as u64).into()))
            }
            (_, Some(Scalar::U32)) if is_plain => {
                self.read_cells::<Int32Type>(|&x| Cell::whole((x as u32).into()))
            }
            (Type::INT64, _) if is_plain => self.read_cells::<Int64Type>(|&x| Cell::whole(x.into())),
            (Type::INT32, _) if is_plain => self.read_cells::<Int32Type>(|&x| Cell::whole(x.into())),
            (Type::BOOLEAN, _) if is_plain => self.read_cells::<BoolType>(|&x| Cell::whole(x.into())),
            (Type::DOUBLE, _) if is_plain => self.read_cells::<DoubleType>(|&x| Ok(Cell::Float(x))),
            (Type::FLOAT, _) if is_plain => self.read_cells::<FloatType>(|&x| Ok(Cell::Float(x.into()))),
            (Type::BYTE_ARRAY, _) if is_plain => {
                self.read_cells::<ByteArrayType>(|text| Ok(Cell::String(text.as_utf8()?.to_owned())))
            }
            _ => bail!("it holds no integers, floats, strings or lists of strings"),
        }?;
        let rows = self.reader.metadata().file_metadata().num_rows();
        ensure!(cells.len() as i64 == rows, "it has {} of the {rows} rows promised", cells.len());
        Ok(Cells::new(cells))
    }

    fn read_cells<T: DataType>(&self, convert: fn(&T::T) -> Result<Cell>) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        for group in 0..self.reader.num_row_groups() {
            let mut group = get_typed_column_reader::<T>(
                self.reader.get_row_group(group)?.get_column_reader(self.place)?,
            );
            loop {
                let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
                let (.., levels) =
                    group.read_records(BATCH_ROWS, Some(&mut defined), Some(&mut repeated), &mut values)?;
                if levels == 0 {
                    break;
                }
                let mut values = values.iter().map(convert);
                for at in 0..levels {
                    let is_present =
                        defined.get(at).is_none_or(|&level| level == self.schema.max_def_level());
                    let row = cells.len();
                    let cell = is_present
                        .then(|| values.next())
                        .flatten()
                        .transpose()
                        .with_context(|| format!("row {row}"))?;
                    // Only a column of lists has repetition levels. A null there is no tag.
                    match repeated.get(at) {
                        None => cells.push(cell.with_context(|| format!("row {row} has a null"))?),
                        Some(&level) => {
                            cells.extend((level == 0).then(|| Cell::Tags(Vec::new())));
                            if let (Some(Cell::Tags(tags)), Some(Cell::String(tag))) =
                                (cells.last_mut(), cell)
                            {
                                tags.push(tag);
                            }
                        }
                    }
                }
            }
        }
        Ok(cells)
    }
}
