//! Reads a whole file: one index, perhaps inside a map of ids.

use super::header::{Header, expect_count};
use super::kinds::{
    FLAT_IP, FLAT_L2, FLAT_OTHER, HNSW_CAGRA, HNSW_FLAT, ID_MAP, ID_MAP_2, IVF_FLAT, OLD_HNSW_CAGRA, Tag,
    class_of, refusal,
};
use super::{flat, hnsw, ivf};
use crate::interop::foreign::Foreign;
use crate::interop::input::Input;
use crate::types::Result;

/// A few classes have a header of their own, and are known by their tags.
pub(crate) fn recognises(start: &[u8]) -> bool {
    start.split_first_chunk().is_some_and(|(&tag, rest)| Header::starts(rest) || class_of(tag).is_some())
}

pub(crate) fn read(input: &mut Input<'_>) -> Result<Foreign> {
    let foreign = match input.value("the tag")? {
        ID_MAP | ID_MAP_2 => mapped(input)?,
        tag => bare(input, tag)?,
    };
    match foreign.ids.iter().find(|id| id.cast_signed() < 0) {
        Some(id) => {
            Err(input.unusable(format!("it has the id {}, and ids are not negative", id.cast_signed())))
        }
        None => Ok(foreign),
    }
}

fn bare(input: &mut Input<'_>, tag: Tag) -> Result<Foreign> {
    match tag {
        FLAT_L2 | FLAT_IP | FLAT_OTHER => flat::read(input),
        HNSW_FLAT | HNSW_CAGRA | OLD_HNSW_CAGRA => hnsw::read(input, tag),
        IVF_FLAT => ivf::read(input),
        _ => Err(refusal(input, tag)),
    }
}

/// The ids of the inner index are places in the map. Those of an `IndexIVFFlat` are not in order.
fn mapped(input: &mut Input<'_>) -> Result<Foreign> {
    let header = Header::read(input)?;
    let tag = input.value("the inner index")?;
    let mut inner = bare(input, tag)?;
    header.check_inner(input, inner.rows.view().dim(), inner.ids.len())?;
    expect_count(input, header.len, "the ids")?;
    let map: Vec<u64> = input.values(header.len, "the ids")?;
    for id in &mut inner.ids {
        let outside = || input.damaged(format!("a row has place {id} in a map of {} ids", map.len()));
        *id = *map.get(*id as usize).ok_or_else(outside)?;
    }
    Ok(inner)
}
