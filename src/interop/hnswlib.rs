//! hnswlib's files: a header, a record for each row at level 0, then each row's lists at higher levels.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};

use super::foreign::{Foreign, Lists};
use super::hierarchy::{BASE_DEGREE, BUILD_BEAM, Hierarchy};
use super::input::Input;
use super::levels::{ENTRY, UPPER_DEGREE};
use crate::graph::{DEGREE, NO_EDGE};
use crate::types::room::{BOOKKEEPING, check_room, zeros};
use crate::types::{ElementType, Metric, Result, RowType, Rows, check_dim, check_len};

/// In the word before a list, whose low 16 bits are its length.
const DELETED: u32 = 1 << 16;

/// It has no magic number, and names neither the metric nor the element type.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    level_0_offset: u64,
    capacity: u64,
    len: u64,
    record_bytes: u64,
    label_offset: u64,
    row_offset: u64,
    top_level: i32,
    entry: u32,
    upper_degree: u64,
    degree: u64,
    /// These three steer later insertions: `M`, `1 / ln M` and `ef_construction`.
    links: u64,
    level_scale: f64,
    beam: u64,
}

pub(crate) fn recognises(start: &[u8]) -> bool {
    start.get(..size_of::<Header>()).map(bytemuck::pod_read_unaligned).is_some_and(|header: Header| {
        header.level_0_offset == 0
            && header.degree <= u16::MAX.into()
            && header.row_offset == 4 + 4 * header.degree
            && header.label_offset > header.row_offset
            && header.label_offset.checked_add(8) == Some(header.record_bytes)
    })
}

/// Reads a file that [`recognises`] accepted.
pub(crate) fn read(input: &mut Input<'_>, metric: Metric) -> Result<Foreign> {
    let header: Header = input.value("the header")?;
    let len = header.len as usize;
    let degree = header.degree as usize;
    let row_bytes = (header.label_offset - header.row_offset) as usize;
    if !row_bytes.is_multiple_of(4) {
        return Err(input.unusable(format!("its rows have {row_bytes} bytes each, so they are not f32")));
    }
    check_len(len).and(check_dim(row_bytes / 4)).map_err(|error| input.unusable(error))?;
    input.check_holds(len, header.record_bytes as usize, "the rows")?;

    let mut rows = Rows::zeroed(len, RowType { dim: row_bytes / 4, element: ElementType::F32 })?;
    let mut places = zeros(len * degree, "the graph")?;
    check_room(&[len * BOOKKEEPING], "the ids")?;
    let mut ids = Vec::with_capacity(len);
    let mut removed = Vec::new();
    for (at, row) in rows.bytes_mut().chunks_mut(row_bytes).enumerate() {
        let word = input.value::<u32>("the rows")?;
        let list = &mut places[at * degree..][..degree];
        let used = usize::from(word as u16);
        if used > degree {
            return Err(input.damaged(format!("row {at} claims {used} edges, but has room for {degree}")));
        }
        input.read_into(cast_slice_mut(list), "the rows")?;
        list[used..].fill(NO_EDGE);
        input.read_into(row, "the rows")?;
        ids.push(input.value("the rows")?);
        if word & DELETED != 0 {
            removed.push(at as u32);
        }
    }
    // Entries do the job of the upper levels, which are read only to see that the file is whole.
    for _ in 0..len {
        let bytes: u32 = input.value("the upper levels")?;
        input.skip(bytes as usize, 1, "the upper levels")?;
    }
    Ok(Foreign { metric, rows, ids, removed, lists: Some(Lists { places, degree }) })
}

/// Slots are hnswlib's internal ids.
pub(crate) fn write(out: &mut impl Write, graph: &Hierarchy) -> io::Result<()> {
    let len = graph.ids().len() as u64;
    let row_offset = 4 + 4 * BASE_DEGREE as u64;
    let links = DEGREE as u64 / 2;
    let label_offset = row_offset + 4 * graph.dim() as u64;
    let header = Header {
        level_0_offset: 0,
        capacity: len,
        len,
        record_bytes: label_offset + 8,
        label_offset,
        row_offset,
        top_level: if len == 0 { -1 } else { graph.upper.count() as i32 },
        entry: if len == 0 { NO_EDGE } else { ENTRY },
        upper_degree: UPPER_DEGREE as u64,
        degree: BASE_DEGREE as u64,
        links,
        level_scale: (links as f64).ln().recip(),
        beam: BUILD_BEAM.into(),
    };
    out.write_all(bytes_of(&header))?;
    for (slot, id) in graph.slots().zip(graph.ids()) {
        write_list(out, &graph.base_list(slot), BASE_DEGREE)?;
        out.write_all(cast_slice(graph.point(slot).values()))?;
        out.write_all(bytes_of(id))?;
    }
    for slot in graph.slots() {
        let lists: Vec<&[u32]> = graph.upper.lists_of(slot).collect();
        out.write_all(bytes_of(&((lists.len() * (4 + 4 * UPPER_DEGREE)) as u32)))?;
        lists.into_iter().try_for_each(|list| write_list(out, list, UPPER_DEGREE))?;
    }
    out.flush()
}

fn write_list(out: &mut impl Write, list: &[u32], room: usize) -> io::Result<()> {
    out.write_all(bytes_of(&(list.len() as u32)))?;
    out.write_all(cast_slice(list))?;
    // hnswlib prefetches through places past the end, so they hold a real row's number.
    out.write_all(&[0; 4 * UPPER_DEGREE][..4 * (room - list.len())])
}
