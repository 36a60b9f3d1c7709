//! A packed array of numbers, as every binary format holds one, decoded on every core.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytemuck::Pod;
use rayon::prelude::*;
use warpwalk::f16;

use super::attributes::Cell;
use super::batches::Batches;
use super::matrix::{Matrix, Values, check_shape, narrow};

/// About how many values one thread decodes at a time: few enough to stay in its cache.
const CHUNK: usize = 1 << 16;

pub enum Source {
    File(File),
    Memory(Vec<u8>),
}

impl Source {
    pub fn len(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
        }
    }

    pub fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.read_exact_at(into, offset),
            Self::Memory(bytes) => {
                io::Read::read_exact(&mut bytes.get(offset as usize..).unwrap_or_default(), into)
            }
        }
    }

    /// The file's first bytes.
    pub fn header<T: Pod>(&self) -> Result<T> {
        let mut header = T::zeroed();
        self.read_at(bytemuck::bytes_of_mut(&mut header), 0).context("it is cut short in its header")?;
        Ok(header)
    }
}

#[derive(Clone, Copy)]
pub enum Scalar {
    F64,
    F32,
    F16,
    Bf16,
    I64,
    U64,
    I32,
    U32,
    I16,
    U16,
    I8,
    U8,
}

impl Scalar {
    pub fn integer(bytes: u64, signed: bool) -> Option<Self> {
        let all = match signed {
            true => [Self::I8, Self::I16, Self::I32, Self::I64],
            false => [Self::U8, Self::U16, Self::U32, Self::U64],
        };
        all.into_iter().find(|scalar| scalar.bytes() == bytes)
    }

    pub fn is_integer(self) -> bool {
        !matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::Bf16)
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Rows,
    Columns,
    /// Each row follows its dimension, a `u32`.
    CountedRows,
}

/// What a header claims: `rows` x `dim` values, from `offset` to `end`.
pub struct Array {
    pub source: Source,
    pub offset: u64,
    pub end: u64,
    pub rows: usize,
    pub dim: usize,
    pub scalar: Scalar,
    pub big_endian: bool,
    pub layout: Layout,
}

impl Array {
    /// Little-endian rows that fill `source` from `offset` on.
    pub fn new(source: Source, offset: u64, shape: &[u64], scalar: Scalar) -> Result<Self> {
        let (rows, dim) = rows_and_dim(shape)?;
        let end = source.len()?;
        Ok(Self { source, offset, end, rows, dim, scalar, big_endian: false, layout: Layout::Rows })
    }

    /// The rows, as `f32` unless an index can store their own type.
    pub fn batches(self) -> Result<Batches> {
        check_shape(self.rows, self.dim)?;
        self.check_length()?;
        Ok(Batches::new(self.rows, self.dim, move |rows, spare| self.matrix(rows, spare)))
    }

    fn matrix(&self, rows: Range<usize>, spare: Option<Matrix>) -> Result<Matrix> {
        let count = rows.len();
        let part = Part { array: self, rows, spare: spare.map(|matrix| matrix.values) };
        let values = match self.scalar {
            Scalar::F16 => Values::F16(part.read(f16::from_le_bytes)?),
            Scalar::I8 => Values::I8(part.read(i8::from_le_bytes)?),
            Scalar::U8 => Values::U8(part.read(u8::from_le_bytes)?),
            Scalar::F32 => Values::F32(part.read(f32::from_le_bytes)?),
            Scalar::F64 => Values::F32(part.read(|bytes| narrow(f64::from_le_bytes(bytes)))?),
            Scalar::Bf16 => Values::F32(part.read(|[low, high]| f32::from_le_bytes([0, 0, low, high]))?),
            _ => Values::F32(part.read_integers(|value| value as f32)?),
        };
        Ok(Matrix { values, rows: count, dim: self.dim })
    }

    /// Every value as an id, in row order.
    pub fn ids(&self) -> Result<Vec<u64>> {
        let id = |(at, value)| {
            let row = if self.rows == 1 { at } else { at / self.dim };
            u64::try_from(value).map_err(|_| anyhow!("row {row} has the id {value}, which is below 0"))
        };
        self.check_length()?;
        let all = Part { array: self, rows: 0..self.rows, spare: None };
        all.read_integers(|value| value)?.into_iter().enumerate().map(id).collect()
    }

    /// The ids of an array that has one row or one column.
    pub fn id_list(&self) -> Result<Vec<u64>> {
        ensure!(self.rows == 1 || self.dim == 1, "it is {} x {}, not a list of ids", self.rows, self.dim);
        self.ids()
    }

    /// Every value, for an attribute.
    pub fn cells(&self) -> Result<Vec<Cell>> {
        self.check_length()?;
        let all = Part { array: self, rows: 0..self.rows, spare: None };
        let floats = match self.scalar {
            Scalar::F64 => all.read(f64::from_le_bytes)?,
            Scalar::F32 => all.read(|bytes| f32::from_le_bytes(bytes).into())?,
            Scalar::F16 => all.read(|bytes| f16::from_le_bytes(bytes).into())?,
            Scalar::Bf16 => all.read(|[low, high]| f32::from_le_bytes([0, 0, low, high]).into())?,
            _ => return all.read_integers(|value| value)?.into_iter().map(Cell::whole).collect(),
        };
        Ok(floats.into_iter().map(Cell::Float).collect())
    }

    fn row_bytes(&self) -> u128 {
        let count_bytes = if self.layout == Layout::CountedRows { 4 } else { 0 };
        count_bytes + self.dim as u128 * u128::from(self.scalar.bytes())
    }

    fn check_length(&self) -> Result<()> {
        let rows = self.rows;
        let dim = self.dim;
        let row_bytes = self.row_bytes();
        let has = u128::from(self.end - self.offset);
        let wanted = row_bytes.saturating_mul(rows as u128);
        ensure!(
            has >= wanted,
            "it is cut short at row {}: its header promises {rows} rows of {dim} (a partial download?)",
            has / row_bytes
        );
        ensure!(has == wanted, "it holds {has} bytes of values, but {rows} rows of {dim} take {wanted}");
        Ok(())
    }
}

/// Some rows of an array whose length is checked, and memory that they may take.
struct Part<'a> {
    array: &'a Array,
    rows: Range<usize>,
    spare: Option<Values>,
}

impl Part<'_> {
    fn read_integers<T: Pod + Send + Sync>(self, convert: impl Fn(i128) -> T + Sync) -> Result<Vec<T>> {
        match self.array.scalar {
            Scalar::I64 => self.read(|bytes| convert(i64::from_le_bytes(bytes).into())),
            Scalar::U64 => self.read(|bytes| convert(u64::from_le_bytes(bytes).into())),
            Scalar::I32 => self.read(|bytes| convert(i32::from_le_bytes(bytes).into())),
            Scalar::U32 => self.read(|bytes| convert(u32::from_le_bytes(bytes).into())),
            Scalar::I16 => self.read(|bytes| convert(i16::from_le_bytes(bytes).into())),
            Scalar::U16 => self.read(|bytes| convert(u16::from_le_bytes(bytes).into())),
            Scalar::I8 => self.read(|bytes| convert(i8::from_le_bytes(bytes).into())),
            Scalar::U8 => self.read(|bytes| convert(u8::from_le_bytes(bytes).into())),
            _ => bail!("it holds floating-point numbers, but ids must be integers"),
        }
    }

    /// Decodes each value from its `N` little-endian bytes.
    fn read<const N: usize, T>(self, decode: impl Fn([u8; N]) -> T + Sync) -> Result<Vec<T>>
    where
        T: Pod + Send + Sync,
    {
        let Self { array, rows, spare } = self;
        let Array { offset, dim, .. } = *array;
        let len = rows.len() * dim;
        // Fresh memory takes longer to touch than a cached file does to read.
        let room = spare.and_then(Values::into_room).filter(|room| room.len() == len);
        let mut values: Vec<T> = room.unwrap_or_else(|| bytemuck::zeroed_vec(len));
        if values.is_empty() {
            return Ok(values);
        }
        // A run is a row, or these rows' part of a column.
        let by_column = array.layout == Layout::Columns;
        let (run, run_bytes, chunk_runs) = match by_column {
            true => (rows.len(), rows.len() * N, 1),
            false => (dim, array.row_bytes() as usize, CHUNK.div_ceil(dim)),
        };
        let chunks = values.par_chunks_mut(chunk_runs * run).enumerate();
        let outcomes = chunks.map_init(Vec::new, |stored, (chunk, values)| {
            let first = rows.start + chunk * chunk_runs;
            let start = if by_column { (chunk * array.rows + rows.start) * N } else { first * run_bytes };
            stored.resize(values.len() / run * run_bytes, 0);
            array.source.read_at(stored, offset + start as u64)?;
            for (row, (values, stored)) in
                (first..).zip(values.chunks_mut(run).zip(stored.chunks_mut(run_bytes)))
            {
                let (count, stored) = stored.split_at_mut(run_bytes - run * N);
                if let Ok(count) = <[u8; 4]>::try_from(count).map(u32::from_le_bytes) {
                    ensure!(count as usize == dim, "row {row} has dimension {count}, but row 0 has {dim}");
                }
                let stored = stored.as_chunks_mut::<N>().0;
                if array.big_endian {
                    stored.iter_mut().for_each(|bytes| bytes.reverse());
                }
                values.iter_mut().zip(stored).for_each(|(value, bytes)| *value = decode(*bytes));
            }
            Ok(())
        });
        // Every row after a short one looks wrong too, so only the first error tells the cause.
        outcomes.find_first(Result::is_err).unwrap_or(Ok(()))?;
        Ok(if by_column { transpose(&values, rows.len(), dim) } else { values })
    }
}

pub fn rows_and_dim(shape: &[u64]) -> Result<(usize, usize)> {
    match *shape {
        [dim] => Ok((1, dim as usize)),
        [rows, dim] => Ok((rows as usize, dim as usize)),
        _ => bail!("its shape is {shape:?}, but must be (rows, dimension), or (dimension,) for one"),
    }
}

fn transpose<T: Pod + Send + Sync>(columns: &[T], rows: usize, dim: usize) -> Vec<T> {
    // Taking rows in bands uses each cache line of a column whole.
    const BAND: usize = 64;
    let mut values = bytemuck::zeroed_vec(columns.len());
    values.par_chunks_mut(BAND * dim).enumerate().for_each(|(band, values)| {
        for (at, column) in columns.chunks(rows).enumerate() {
            values.chunks_mut(dim).zip(&column[band * BAND..]).for_each(|(row, &value)| row[at] = value);
        }
    });
    values
}
