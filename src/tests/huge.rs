//! Searches a made-up graph of more than 2^32 edges: a grid, whose rows are their own slots' bytes.

use rayon::prelude::*;

use super::rig::SETTINGS;
use crate::graph::{Contents, DEGREE, Graph, NO_EDGE, Stored, spread_entries};
use crate::index::{Index, SearchOptions, Target};
use crate::types::{Device, ElementType, LoadOptions, Plan, RowType, Rows, Vectors};

const ROWS: u32 = (1 << 27) + (1 << 16);

/// Steps of 1, 4, 16 and 64 each way, along each axis.
fn steps_from(slot: u32) -> impl Iterator<Item = u32> {
    let steps = (0..4).flat_map(|axis| [1, -1, 4, -4, 16, -16, 64, -64].map(|step| (axis, step)));
    steps.filter_map(move |(axis, step)| {
        let mut row = slot.to_le_bytes();
        row[axis] = row[axis].checked_add_signed(step)?;
        Some(u32::from_le_bytes(row)).filter(|&slot| slot < ROWS)
    })
}

#[test]
#[ignore = "needs a GPU and a host with 32 GB each: tests/gpu.sh runs it"]
fn the_last_rows_of_a_huge_graph_find_themselves() {
    let gpu = Target::open(Device::Cuda(0)).unwrap();
    let mut rows = Rows::zeroed(ROWS as usize, RowType { dim: 4, element: ElementType::U8 }).unwrap();
    let mut edges = vec![0; ROWS as usize * DEGREE];
    let slots = rows.bytes_mut().par_chunks_mut(4).zip(edges.par_chunks_mut(DEGREE)).zip(0..ROWS);
    slots.for_each(|((row, edges), slot)| {
        row.copy_from_slice(&slot.to_le_bytes());
        edges.fill(NO_EDGE);
        edges.iter_mut().zip(steps_from(slot)).for_each(|(edge, to)| *edge = to);
    });
    let graph = Graph { edges, entries: spread_entries(ROWS as usize) };
    let contents = Contents { rows, ids: (0..u64::from(ROWS)).into_par_iter().collect(), graph };
    let stored = Stored::of(contents).unwrap();
    let index = Index::place(gpu, &stored, SETTINGS, &LoadOptions::new()).unwrap();

    for (plan, queries) in [(Plan::Graph, 3), (Plan::Graph, 2000), (Plan::Exact, 3)] {
        let last: Vec<u32> = (ROWS - queries..ROWS).collect();
        let rows = Vectors::new::<u8>(bytemuck::cast_slice(&last), 4).unwrap();
        let found = index.search(rows, &SearchOptions::new(2).effort(1.0).plan(plan)).unwrap();
        for (query, &slot) in last.iter().enumerate() {
            assert_eq!(
                (found.ids(query)[0], found.distances(query)),
                (slot.into(), &[0.0, 1.0][..]),
                "{plan}"
            );
        }
    }
}
