//! Reads `IndexIVFFlat`: an index of centres, a map from ids, and then each centre's list of rows and ids.

use bytemuck::cast_slice_mut;

use super::header::{Header, array, skip_array};
use super::kinds::{FLAT_IP, FLAT_L2, HNSW_FLAT, MULTI_INDEX, Tag, name_of};
use super::{flat, hnsw};
use crate::interop::foreign::Foreign;
use crate::interop::input::Input;
use crate::types::{ElementType, Result, RowType, Rows};

/// The kind of map from ids that has a second array.
const HASHED: u8 = 2;

pub(super) fn read(input: &mut Input<'_>) -> Result<Foreign> {
    let header @ Header { dim, len, metric } = Header::read(input)?;
    // How many lists there are, and how many a search probes.
    input.value::<[u64; 2]>("the number of lists")?;
    skip_centres(input)?;
    let map: u8 = input.value("the direct map")?;
    skip_array::<i64>(input, "the direct map")?;
    if map == HASHED {
        skip_array::<[i64; 2]>(input, "the direct map")?;
    }

    let row_type = RowType { dim, element: ElementType::F32 };
    let sizes = list_sizes(input)?;
    header.check_inner(input, dim, sizes.iter().fold(0, |sum, &size| size.saturating_add(sum)))?;
    input.check_holds(len, row_type.bytes() + size_of::<i64>(), "the lists")?;
    let mut foreign = Foreign::numbered(metric, Rows::zeroed(len, row_type)?)?;
    let mut first = 0;
    for size in sizes {
        let rows = &mut foreign.rows.bytes_mut()[first * row_type.bytes()..][..size * row_type.bytes()];
        input.read_into(rows, "the lists")?;
        input.read_into(cast_slice_mut(&mut foreign.ids[first..][..size]), "the lists")?;
        first += size;
    }
    Ok(foreign)
}

/// An index does not say how long it is, so even this one must be read through.
fn skip_centres(input: &mut Input<'_>) -> Result<()> {
    match input.value("the centres")? {
        FLAT_L2 | FLAT_IP => flat::read(input).map(drop),
        HNSW_FLAT => hnsw::read(input, HNSW_FLAT).map(drop),
        MULTI_INDEX => {
            // Its header, the shape of its product quantiser, and that one's centres.
            Header::read(input)?;
            input.value::<[u64; 3]>("the centres")?;
            skip_array::<f32>(input, "the centres")
        }
        other => Err(input.unusable(format!(
            "its centres are in a FAISS {}, and only Flat, HNSWFlat and IMI ones are read",
            name_of(other)
        ))),
    }
}

fn list_sizes(input: &mut Input<'_>) -> Result<Vec<usize>> {
    match &input.value::<Tag>("the lists")? {
        b"ilar" => {}
        b"ilod" => {
            return Err(input.unusable("its rows are in another file (OnDiskInvertedLists)"));
        }
        other => {
            let tag = other.escape_ascii();
            return Err(input.unusable(format!("its lists have the tag \"{tag}\", and hold no plain rows")));
        }
    }
    // The number of lists and the size of a row, again.
    input.value::<[u64; 2]>("the lists")?;
    let form: Tag = input.value("the lists' sizes")?;
    let sizes = array::<u64>(input, "the lists' sizes")?.into_iter().map(|size| size as usize);
    match &form {
        b"full" => Ok(sizes.collect()),
        // The number and the size of each list that has rows.
        b"sprs" => Ok(sizes.skip(1).step_by(2).collect()),
        _ => {
            Err(input.damaged(format!("its lists' sizes have the unknown form \"{}\"", form.escape_ascii())))
        }
    }
}
