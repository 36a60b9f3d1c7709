//! `.safetensors`: the length of a JSON header, the header, then the tensors.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::arrays::{self, Outline};
use super::batches::Batches;
use super::choice::Choice;
use super::matrix::Rows;
use super::packed::{Array, Scalar, Source};

pub fn read(file: File, choice: &Choice) -> Result<Rows<Batches>> {
    // The library's own loader wants the whole file in memory, and a model's may be far larger than its rows.
    let mut reader = BufReader::new(&file);
    let mut len = [0; 8];
    reader.read_exact(&mut len).context("it is cut short in its header")?;
    let len = u64::from_le_bytes(len);
    let header: Metadata =
        serde_json::from_reader(reader.take(len)).context("it has no valid safetensors header")?;
    let start = len.saturating_add(8);
    let has = file.metadata()?.len();
    let wanted = start.saturating_add(header.data_len() as u64);
    ensure!(has == wanted, "it has {has} bytes, but its header promises {wanted} (a partial download?)");

    let mut tensors = Vec::from_iter(header.tensors());
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let (names, tensors): (Vec<_>, Vec<_>) = tensors.into_iter().unzip();
    let shape = |tensor: &TensorInfo| Vec::from_iter(tensor.shape.iter().map(|&len| len as u64));
    let outline = |tensor: &&TensorInfo| {
        Some(Outline { shape: shape(tensor), is_integer: scalar(tensor.dtype).ok()?.is_integer() })
    };
    arrays::read(&names, &Vec::from_iter(tensors.iter().map(outline)), choice, |at| {
        let tensor = tensors[at];
        let source = Source::File(file.try_clone()?);
        let offset = start + tensor.data_offsets.0 as u64;
        let array = Array::new(source, offset, &shape(tensor), scalar(tensor.dtype)?)?;
        Ok(Array { end: start + tensor.data_offsets.1 as u64, ..array })
    })
}

fn scalar(dtype: Dtype) -> Result<Scalar> {
    Ok(match dtype {
        Dtype::F64 => Scalar::F64,
        Dtype::F32 => Scalar::F32,
        Dtype::F16 => Scalar::F16,
        Dtype::BF16 => Scalar::Bf16,
        Dtype::I64 => Scalar::I64,
        Dtype::U64 => Scalar::U64,
        Dtype::I32 => Scalar::I32,
        Dtype::U32 => Scalar::U32,
        Dtype::I16 => Scalar::I16,
        Dtype::U16 => Scalar::U16,
        Dtype::I8 => Scalar::I8,
        Dtype::U8 => Scalar::U8,
        other => bail!("its dtype is {other:?}: save it as float32"),
    })
}
