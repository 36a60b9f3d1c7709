//! The bytes of attributes: their names and types, and their values for some rows.

use std::collections::HashSet;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice};

use super::fields::Fields;
use crate::rows::Columns;
use crate::types::attributes::{Values, float_key, float_of, integer_key, integer_of};
use crate::types::room::{BOOKKEEPING, check_room, reserve};
use crate::types::{AttributeType, Attributes, Error, MAX_ATTRIBUTES, Result};

/// Each is stored as its place here.
const KINDS: [AttributeType; 4] =
    [AttributeType::Integer, AttributeType::Float, AttributeType::String, AttributeType::Tags];

const PURPOSE: &str = "the attributes";

pub(super) fn put<T: Pod>(out: &mut Vec<u8>, values: &[T]) -> Result<()> {
    reserve(out, size_of_val(values), "the file's bytes").map(|()| out.extend_from_slice(cast_slice(values)))
}

fn put_count(out: &mut Vec<u8>, count: usize) -> Result<()> {
    put(
        out,
        &[u32::try_from(count).map_err(|_| Error::invalid("an attribute has a string of 4 GB or more"))?],
    )
}

fn put_text(out: &mut Vec<u8>, text: &str) -> Result<()> {
    put_count(out, text.len()).and_then(|()| put(out, text.as_bytes()))
}

pub(super) fn encode_schema(columns: &Columns) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for column in &columns.list {
        put_count(&mut out, KINDS.iter().take_while(|&&kind| kind != column.kind).count())?;
        put_text(&mut out, &column.name)?;
    }
    Ok(out)
}

/// With no slots.
pub(super) fn decode_schema(mut fields: Fields<'_>) -> Result<Columns> {
    let mut schema = Attributes::new();
    while !fields.bytes.is_empty() && schema.columns.len() <= MAX_ATTRIBUTES {
        let kind = *KINDS.get(fields.count()?).ok_or_else(|| (fields.damaged)("a type is unknown"))?;
        schema.columns.push((fields.text()?.into(), Values::numbers(kind, Vec::new())));
    }
    schema.check(0, 0).map_err(|fault| (fields.damaged)(&fault.to_string()))?;
    Columns::like(&schema)
}

pub(super) fn encode(attributes: &Attributes, out: &mut Vec<u8>) -> Result<()> {
    for (_, values) in &attributes.columns {
        check_room(&[size_of_val(&*values.keys)], PURPOSE)?;
        let keys = values.keys.iter().copied();
        match values.kind {
            AttributeType::Integer => put(out, &Vec::from_iter(keys.map(integer_of)))?,
            AttributeType::Float => put(out, &Vec::from_iter(keys.map(float_of)))?,
            AttributeType::String | AttributeType::Tags => {
                put_count(out, values.words.len())?;
                values.words.iter().try_for_each(|word| put_text(out, word))?;
                if values.kind == AttributeType::Tags {
                    put(out, &Vec::from_iter((0..keys.len()).map(|row| values.span(row).len() as u32)))?;
                }
                put(out, &values.picks)?;
            }
        }
    }
    Ok(())
}

/// The values of all `columns`, for that many `rows`.
pub(super) fn decode(mut fields: Fields<'_>, columns: &Columns, rows: usize) -> Result<Attributes> {
    let mut attributes = Attributes::new();
    for column in &columns.list {
        let values = match column.kind {
            AttributeType::Integer => {
                Values::numbers(column.kind, fields.array(rows)?.into_iter().map(integer_key).collect())
            }
            AttributeType::Float => {
                Values::numbers(column.kind, fields.array(rows)?.into_iter().map(float_key).collect())
            }
            AttributeType::String | AttributeType::Tags => decode_texts(&mut fields, column.kind, rows)?,
        };
        attributes.columns.push((column.name.clone(), values));
    }
    attributes.check(0, rows).map_err(|fault| (fields.damaged)(&fault.to_string()))?;
    fields.finish().map(|()| attributes)
}

fn decode_texts(fields: &mut Fields<'_>, kind: AttributeType, rows: usize) -> Result<Values> {
    let count = fields.count()?;
    check_room(&[(count.min(fields.bytes.len() / size_of::<u32>()) + rows) * BOOKKEEPING], PURPOSE)?;
    let words: Vec<Arc<str>> = (0..count).map(|_| fields.text().map(Arc::from)).collect::<Result<_>>()?;
    let sizes = if kind == AttributeType::Tags { fields.array(rows)? } else { vec![1u32; rows] };
    let mut end = 0;
    let keys = Vec::from_iter(sizes.into_iter().map(|size| {
        end += u64::from(size);
        end
    }));
    let values = Values { kind, keys, words, picks: fields.array(end as usize)? };
    let is_sound = |row: usize| {
        let picks = &values.picks[values.span(row)];
        picks.is_sorted_by(|a, b| a < b) && picks.last().is_none_or(|&last| (last as usize) < count)
    };
    match HashSet::<&Arc<str>>::from_iter(&values.words).len() == count && (0..rows).all(is_sound) {
        true => Ok(values),
        false => Err((fields.damaged)("a string comes twice, or is missing")),
    }
}
