//! Reads `IndexHNSWFlat` and `IndexHNSWCagra`: a graph, and then an index of the rows.

use bytemuck::cast_slice_mut;

use super::flat;
use super::header::{Header, array, expect_count, skip_array};
use super::kinds::{FLAT_IP, FLAT_L2, HNSW_CAGRA, NULL, OLD_HNSW_CAGRA, SCALARS, Tag, refusal};
use crate::interop::foreign::{Foreign, Lists};
use crate::interop::input::Input;
use crate::types::Result;
use crate::types::room::zeros;

pub(super) fn read(input: &mut Input<'_>, tag: Tag) -> Result<Foreign> {
    let header = Header::read(input)?;
    // Two flags, how many random starts a search tries, and the element type, which the rows tell again.
    let settings = match tag {
        HNSW_CAGRA => 10,
        OLD_HNSW_CAGRA => 6,
        _ => 0,
    };
    input.skip(settings, 1, "the graph's settings")?;
    let lists = lowest_level(input, header.len)?;
    // The entry, the top level, two beams and an obsolete field.
    input.value::<[i32; 5]>("the graph's settings")?;

    let stored = match input.value("the rows")? {
        FLAT_L2 | FLAT_IP => flat::read(input)?,
        SCALARS => flat::read_narrow(input)?,
        NULL => {
            return Err(input.unusable("it holds a graph but no rows: save it without IO_FLAG_SKIP_STORAGE"));
        }
        other => return Err(refusal(input, other)),
    };
    header.check_inner(input, stored.rows.view().dim(), stored.ids.len())?;
    if stored.metric != header.metric {
        let (outer, inner) = (header.metric, stored.metric);
        return Err(input.unusable(format!("its graph has the metric {outer}, but its rows have {inner}")));
    }
    Ok(Foreign { lists: Some(lists), ..stored })
}

/// Entries do the job of the upper levels. FAISS pads a list with -1, which has the bits of `NO_EDGE`.
fn lowest_level(input: &mut Input<'_>, len: usize) -> Result<Lists> {
    skip_array::<f64>(input, "the levels' probabilities")?;
    // How many places a row has in all, by its number of levels.
    let totals: Vec<u32> = array(input, "the levels' degrees")?;
    let degree = match totals[..] {
        [0, degree, ..] if totals.is_sorted() => degree as usize,
        _ => return Err(input.damaged("its levels' degrees do not add up from 0")),
    };
    expect_count(input, len, "the rows' levels")?;
    let levels: Vec<u32> = input.values(len, "the rows' levels")?;
    if let Some(row) = levels.iter().position(|&count| !(1..totals.len()).contains(&(count as usize))) {
        let (count, most) = (levels[row], totals.len() - 1);
        return Err(input.damaged(format!("row {row} claims {count} levels, but may have from 1 to {most}")));
    }
    let sizes = levels.iter().map(|&count| totals[count as usize] as usize);
    // They follow from the sizes.
    skip_array::<u64>(input, "the lists' offsets")?;
    let all = sizes.clone().sum();
    expect_count(input, all, "the edges")?;
    input.check_holds(all, size_of::<u32>(), "the edges")?;

    let mut places: Vec<u32> = zeros(len * degree, "the graph")?;
    for (row, size) in sizes.enumerate() {
        input.read_into(cast_slice_mut(&mut places[row * degree..][..degree]), "the edges")?;
        input.skip(size - degree, size_of::<u32>(), "the edges")?;
    }
    Ok(Lists { places, degree })
}
