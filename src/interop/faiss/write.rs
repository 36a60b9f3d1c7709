//! Writes an `IndexIDMap2` around an `IndexHNSWFlat`.

use std::io::{self, Write};
use std::iter;

use bytemuck::{Pod, bytes_of, cast_slice};

use super::header::Header;
use super::kinds::{FLAT_IP, FLAT_L2, HNSW_FLAT, ID_MAP_2};
use crate::graph::NO_EDGE;
use crate::interop::hierarchy::{BASE_DEGREE, BUILD_BEAM, Hierarchy};
use crate::interop::levels::{ENTRY, THINNING, UPPER_DEGREE};
use crate::types::{Error, Metric, Result};

/// With fewer, FAISS could not give later rows the levels that a full index needs.
const LEAST_LEVELS: usize = 8;

/// FAISS's `efSearch`. Its own default, 16, misses much.
const SEARCH_BEAM: u32 = 64;

pub(crate) fn check_ids(mut ids: impl Iterator<Item = u64>) -> Result<()> {
    match ids.find(|id| id.cast_signed() < 0) {
        Some(id) => Err(Error::invalid(format!("id {id} is past {}, the largest that FAISS has", i64::MAX))),
        None => Ok(()),
    }
}

/// Slots are the inner index's row numbers.
pub(crate) fn write(out: &mut impl Write, graph: &Hierarchy) -> io::Result<()> {
    let header = Header { dim: graph.dim(), len: graph.ids().len(), metric: graph.metric };
    header.write(out, ID_MAP_2)?;
    header.write(out, HNSW_FLAT)?;
    write_graph(out, graph)?;
    header.write(out, if graph.metric == Metric::SquaredL2 { FLAT_L2 } else { FLAT_IP })?;
    write_count(out, header.len * header.dim)?;
    graph.slots().try_for_each(|slot| out.write_all(cast_slice(graph.point(slot).values())))?;
    write_array(out, graph.ids().iter().copied())?;
    out.flush()
}

fn write_graph(out: &mut impl Write, graph: &Hierarchy) -> io::Result<()> {
    let top = graph.upper.count();
    let most_levels = LEAST_LEVELS.max(top + 1);
    let rising = (THINNING as f64).recip();
    // The chance that a later row gets each top level.
    write_array(out, (0..most_levels).map(|level| rising.powi(level as i32) * (1.0 - rising)))?;
    let places = |levels: usize| levels.checked_sub(1).map_or(0, |upper| BASE_DEGREE + upper * UPPER_DEGREE);
    write_array(out, (0..most_levels + 1).map(|levels| places(levels) as u32))?;

    let levels = graph.slots().map(|slot| 1 + graph.upper.lists_of(slot).count());
    write_array(out, levels.clone().map(|levels| levels as u32))?;
    // Where each row's places start, and where the last one's end.
    write_count(out, levels.len() + 1)?;
    let mut end = 0;
    for size in iter::once(0).chain(levels.map(places)) {
        end += size;
        write_count(out, end)?;
    }
    write_count(out, end)?;
    for slot in graph.slots() {
        write_list(out, &graph.base_list(slot), BASE_DEGREE)?;
        graph.upper.lists_of(slot).try_for_each(|list| write_list(out, list, UPPER_DEGREE))?;
    }
    let [entry, top] = if graph.ids().is_empty() { [NO_EDGE; 2] } else { [ENTRY, top as u32] };
    // The last is obsolete.
    out.write_all(cast_slice(&[entry, top, BUILD_BEAM, SEARCH_BEAM, 1]))
}

fn write_count(out: &mut impl Write, count: usize) -> io::Result<()> {
    out.write_all(bytes_of(&(count as u64)))
}

fn write_array(out: &mut impl Write, mut items: impl ExactSizeIterator<Item: Pod>) -> io::Result<()> {
    write_count(out, items.len())?;
    items.try_for_each(|item| out.write_all(bytes_of(&item)))
}

fn write_list(out: &mut impl Write, list: &[u32], room: usize) -> io::Result<()> {
    out.write_all(cast_slice(list))?;
    out.write_all(cast_slice(&[NO_EDGE; UPPER_DEGREE][..room - list.len()]))
}
