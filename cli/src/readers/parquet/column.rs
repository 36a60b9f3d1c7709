//! One column of a Parquet file, read as vectors or as ids.

use std::fs::File;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReaderImpl, get_typed_column_reader};
use parquet::data_type::{
    ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescPtr;
use warpwalk::f16;

use crate::readers::batches::Batches;
use crate::readers::ids;
use crate::readers::matrix::{Lists, Values, check_shape, narrow};
use crate::readers::packed::Scalar;

pub(super) const BATCH_ROWS: usize = 1024;

#[derive(Clone)]
pub struct Column {
    pub(super) reader: Rc<SerializedFileReader<File>>,
    pub(super) place: usize,
    pub(super) schema: ColumnDescPtr,
}

impl Column {
    pub fn all(reader: &Rc<SerializedFileReader<File>>) -> Vec<Self> {
        let schemas = reader.metadata().file_metadata().schema_descr().columns().iter().cloned();
        schemas.enumerate().map(|(place, schema)| Self { reader: reader.clone(), place, schema }).collect()
    }

    /// Its path, without the levels that only spell out a list.
    pub fn name(&self) -> String {
        let parts = self.schema.path().parts();
        let is_spelling =
            |part: &&String| ["list", "element", "item", "array", "bag"].contains(&part.as_str());
        let named = parts.iter().take(1).chain(parts.iter().skip(1).filter(|part| !is_spelling(part)));
        named.cloned().collect::<Vec<_>>().join(".")
    }

    pub(super) fn scalar(&self) -> Option<Scalar> {
        use ConvertedType::{INT_8, INT_16, INT_32, INT_64, NONE, UINT_8, UINT_16, UINT_32, UINT_64};
        Some(match (self.schema.physical_type(), self.schema.converted_type()) {
            (Type::DOUBLE, _) => Scalar::F64,
            (Type::FLOAT, _) => Scalar::F32,
            (Type::INT32, INT_8) => Scalar::I8,
            (Type::INT32, UINT_8) => Scalar::U8,
            (Type::INT32, UINT_32) => Scalar::U32,
            (Type::INT32, NONE | INT_16 | UINT_16 | INT_32) => Scalar::I32,
            (Type::INT64, UINT_64) => Scalar::U64,
            (Type::INT64, NONE | INT_64) => Scalar::I64,
            _ if self.schema.logical_type_ref() == Some(&LogicalType::Float16) => Scalar::F16,
            _ => return None,
        })
    }

    pub fn list_scalar(&self) -> Option<Scalar> {
        // A map's values are stored as a list too, but in no order of dimensions.
        let is_map = self.schema.path().parts().iter().skip(1).any(|part| part == "key_value");
        self.scalar().filter(|_| self.schema.max_rep_level() == 1 && !is_map)
    }

    pub fn batches(&self) -> Result<Batches> {
        let scalar = self.list_scalar().context("it does not hold a list of numbers in each row")?;
        let (rows, dim) = self.promised_shape()?;
        check_shape(rows, dim)?;
        match scalar {
            Scalar::F64 => self.read::<DoubleType, _>(|&x| Ok(narrow(x))).map(batches(Values::F32)),
            Scalar::F32 => self.read::<FloatType, _>(|&x| Ok(x)).map(batches(Values::F32)),
            Scalar::F16 => self
                .read::<FixedLenByteArrayType, _>(|x| Ok(f16::from_le_bytes(x.data().try_into()?)))
                .map(batches(Values::F16)),
            Scalar::I8 => self.read::<Int32Type, _>(|&x| Ok(x.try_into()?)).map(batches(Values::I8)),
            Scalar::U8 => self.read::<Int32Type, _>(|&x| Ok(x.try_into()?)).map(batches(Values::U8)),
            _ => self.integers(|x| Ok(x as f32)).map(batches(Values::F32)),
        }
    }

    pub fn ids(&self) -> Result<Vec<u64>> {
        ensure!(self.schema.max_rep_level() == 0, "it holds lists");
        let mut ids = match self.schema.physical_type() {
            Type::BYTE_ARRAY => self.read::<ByteArrayType, _>(|text| ids::parse(text.as_utf8()?)),
            _ => self.integers(|id| id.try_into().map_err(|_| anyhow!("the id {id} is below 0"))),
        }?;
        Ok((ids.next)(ids.rows)?.values)
    }

    /// The rows, and their mean length, by the file's footer.
    fn promised_shape(&self) -> Result<(usize, usize)> {
        let metadata = self.reader.metadata();
        let rows =
            usize::try_from(metadata.file_metadata().num_rows()).context("its row count is below 0")?;
        let counts = metadata.row_groups().iter().map(|group| group.column(self.place).num_values() as usize);
        let values = counts.fold(0, usize::saturating_add);
        Ok((rows, values.div_ceil(rows.max(1)).max(1)))
    }

    fn integers<V: 'static>(&self, convert: impl Fn(i128) -> Result<V> + 'static) -> Result<Decoder<V>> {
        match self.scalar() {
            Some(Scalar::I64) => self.read::<Int64Type, _>(move |&x| convert(x.into())),
            Some(Scalar::U64) => self.read::<Int64Type, _>(move |&x| convert((x as u64).into())),
            Some(Scalar::U32) => self.read::<Int32Type, _>(move |&x| convert((x as u32).into())),
            Some(Scalar::I32 | Scalar::I8 | Scalar::U8) => {
                self.read::<Int32Type, _>(move |&x| convert(x.into()))
            }
            _ => bail!("it does not hold integers"),
        }
    }

    fn read<T: DataType, V>(&self, convert: impl Fn(&T::T) -> Result<V> + 'static) -> Result<Decoder<V>> {
        let (rows, mean_dim) = self.promised_shape()?;
        let mut cursor = Cursor::<T> { column: self.clone(), groups_begun: 0, group: None };
        let mut done = 0;
        let mut dim = 0;
        let next = move |count: usize| {
            let mut lists = Lists { values: Vec::new(), rows: 0, dim };
            lists.values.try_reserve_exact(count.saturating_mul(mean_dim))?;
            // The last batch also shows whether there are more rows than promised.
            let most = count + usize::from(done + count == rows);
            cursor.fill(&mut lists, most, &convert).with_context(|| format!("row {}", done + lists.rows))?;
            done += lists.rows;
            dim = lists.dim;
            ensure!(lists.rows >= count, "it has {done} of the {rows} rows promised");
            ensure!(lists.rows == count, "it has more than the {rows} rows promised");
            Ok(lists)
        };
        Ok(Decoder { rows, dim: mean_dim, next: Box::new(next) })
    }
}

/// The shape that the footer promises, and a way to read that many more rows.
struct Decoder<V> {
    rows: usize,
    dim: usize,
    next: Box<dyn FnMut(usize) -> Result<Lists<V>>>,
}

fn batches<V: 'static>(typed: fn(Vec<V>) -> Values) -> impl FnOnce(Decoder<V>) -> Batches {
    move |Decoder { rows, dim, mut next }| {
        Batches::new(rows, dim, move |rows, spare| {
            drop(spare);
            next(rows.len())?.into_matrix(typed)
        })
    }
}

struct Cursor<T: DataType> {
    column: Column,
    groups_begun: usize,
    group: Option<ColumnReaderImpl<T>>,
}

impl<T: DataType> Cursor<T> {
    /// Reads on until there are `most` lists, or the column ends.
    fn fill<V>(
        &mut self,
        lists: &mut Lists<V>,
        most: usize,
        convert: impl Fn(&T::T) -> Result<V>,
    ) -> Result<()> {
        let Column { reader, place, schema } = &self.column;
        let present = schema.max_def_level();
        while lists.rows < most {
            let Some(group) = &mut self.group else {
                if self.groups_begun == reader.num_row_groups() {
                    break;
                }
                let group = reader.get_row_group(self.groups_begun)?;
                self.group = Some(get_typed_column_reader(group.get_column_reader(*place)?));
                self.groups_begun += 1;
                continue;
            };
            // A column without nulls has no definition levels, and one without lists no repetition levels.
            let mut defined = Vec::new();
            let mut repeated = Vec::new();
            let mut values = Vec::new();
            let count = BATCH_ROWS.min(most - lists.rows);
            let (.., levels) =
                group.read_records(count, Some(&mut defined), Some(&mut repeated), &mut values)?;
            if levels == 0 {
                self.group = None;
            }
            for at in 0..levels {
                let is_present = defined.get(at).is_none_or(|&level| level == present);
                let value = values.get(at).filter(|_| is_present).context("it has a null or is empty")?;
                lists.values.push(convert(value)?);
                if repeated.get(at + 1).is_none_or(|&level| level == 0) {
                    lists.end_row()?;
                }
            }
        }
        Ok(())
    }
}
