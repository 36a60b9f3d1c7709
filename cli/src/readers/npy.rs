//! NumPy's `.npy`.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::packed::{Array, Layout, Scalar, Source};

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

/// npyz takes time exponential in the nesting of brackets. The header of a numeric array opens two.
const MAX_BRACKETS: usize = 3;

pub struct Header {
    pub shape: Vec<u64>,
    pub scalar: Scalar,
    big_endian: bool,
    layout: Layout,
    bytes: usize,
}

pub fn open(source: Source) -> Result<Array> {
    let mut start = vec![0; source.len()?.min(2 * MAX_HEADER_BYTES as u64) as usize];
    source.read_at(&mut start, 0)?;
    let Header { shape, scalar, big_endian, layout, bytes } = header(&start[..])?;
    Ok(Array { big_endian, layout, ..Array::new(source, bytes as u64, &shape, scalar)? })
}

/// The header of a numeric array. Any other is an error.
pub fn header(reader: impl Read) -> Result<Header> {
    const INVALID: &str = "it has no valid .npy header";
    const RECORDS: &str = "it holds records: save a numeric array";
    let mut start = Vec::new();
    reader.take(2 * MAX_HEADER_BYTES as u64).read_to_end(&mut start)?;
    let (offset, len) = match start.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => bail!(INVALID),
    };
    ensure!(len <= MAX_HEADER_BYTES, "its header has {len} bytes, past the limit of {MAX_HEADER_BYTES}");
    let text = start.get(offset..offset + len).context("it is cut short in its header")?;
    ensure!(text.iter().filter(|byte| b"{[(".contains(byte)).count() <= MAX_BRACKETS, RECORDS);

    let header = NpyHeader::from_reader(&start[..]).context(INVALID)?;
    ensure!(!header.uses_pickled_array(), "it is an object array, which is a pickle: save a numeric array");
    let DType::Plain(dtype) = header.dtype() else { bail!(RECORDS) };
    let scalar = match dtype.type_char() {
        TypeChar::Float => [Scalar::F16, Scalar::F32, Scalar::F64]
            .into_iter()
            .find(|float| float.bytes() == dtype.size_field()),
        kind @ (TypeChar::Int | TypeChar::Uint) => Scalar::integer(dtype.size_field(), kind == TypeChar::Int),
        _ => None,
    };
    Ok(Header {
        shape: header.shape().to_vec(),
        scalar: scalar.with_context(|| format!("its dtype is {dtype}: save .astype('float32')"))?,
        big_endian: dtype.endianness() == Endianness::Big,
        layout: if header.order() == Order::Fortran { Layout::Columns } else { Layout::Rows },
        bytes: offset + len,
    })
}
