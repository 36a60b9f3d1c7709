//! A build from start to end: order the rows, link them, and repair the graph.

use std::sync::Arc;

use super::draft::Draft;
use super::insert;
use super::order::Order;
use super::products;
use super::progress::{Report, STRETCH};
use super::repair;
use super::repair::connect;
use crate::cpu::search::{Router, Space};
use crate::cpu::storage::Codes;
use crate::distance::Geometry;
use crate::graph::{Adjacency, DEGREE, HostEdges, Labels, Stored, padded, spread_entries};
use crate::rows::HostRows;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{BuildOptions, Result, Stage};
use crate::util::SlotSet;

/// The later copies of itself that a repeated row links to.
const COPY_EDGES: usize = 2;

pub(crate) fn build(
    mut rows: HostRows,
    labels: Labels<'_>,
    options: &BuildOptions,
    stage: Stage<'_>,
) -> Result<Stored> {
    let reporter = |from: f32, to: f32| move |share: f32| stage.part(from, to).report(share);
    let geometry = Geometry::for_build(options.metric);
    // The codes for each geometry, and the growing lists beside the trimmed ones.
    let codes = Codes::bytes_for(&rows);
    let more_codes = if geometry == Geometry::Inverted { codes } else { 0 };
    let lists = rows.len() * (insert::ROOM + DEGREE) * size_of::<u32>();
    check_room(&[codes, more_codes, lists, rows.len() * BOOKKEEPING], "the build")?;
    let Order { rows: sources, originals } = {
        let codes = Codes::new(&rows, None, geometry, stage.part(0.0, 0.01))?;
        rows.with_set(|rows| Order::new(&Space::new(rows, &codes), options.seed, &reporter(0.01, 0.04)))?
    };
    rows.reorder(&sources, &options.placement, stage.part(0.04, 0.045))?;
    let catalog = labels.in_order(&sources)?;

    let codes = Codes::new(&rows, None, geometry, stage.part(0.045, 0.05))?;
    let (edges, entries, _) = rows.with_set(|set| {
        let space = Space::new(set, &codes);
        let edges = insert::link(&space, &originals, &reporter(0.05, 0.85))?;
        let entries = spread_entries(originals.len()).into_iter().map(|at| originals[at as usize]).collect();
        let mut draft = Draft::new(HostEdges::new(edges), Arc::new(entries));
        if geometry == Geometry::Inverted {
            let codes = Codes::new(&rows, None, Geometry::Dot, stage.part(0.85, 0.85))?;
            link_products(&Space::new(set, &codes), &mut draft, &originals, &reporter(0.85, 0.9))?;
        }
        link_copies(&mut draft, &originals, catalog.len());
        let router = make_findable(&space, &mut draft, &originals, &reporter(0.9, 1.0))?;
        connect(&space, &router, &mut draft, catalog.len());
        Ok(draft.finish())
    })?;
    Ok(Stored { rows: rows.into_shared(), catalog, edges, entries })
}

fn link_products(space: &Space<'_>, draft: &mut Draft, slots: &[u32], report: Report<'_>) -> Result<()> {
    // Later rounds walk the edges of earlier ones.
    let router = Router::new(space, draft.entries());
    let rounds = slots.len().div_ceil(STRETCH).max(8);
    (0..rounds).try_for_each(|round| {
        products::link(
            space,
            &router,
            draft,
            &slots.iter().copied().skip(round).step_by(rounds).collect::<Vec<_>>(),
            &SlotSet::default(),
        );
        report((round + 1) as f32 / rounds as f32)
    })
}

/// Searches for every row. New entries divert other walks, so it then tries a row in every few again.
fn make_findable(space: &Space<'_>, draft: &mut Draft, slots: &[u32], report: Report<'_>) -> Result<Router> {
    const PASSES: usize = 5;
    let mut router = Router::new(space, draft.entries());
    for pass in 0..PASSES {
        let tried: Vec<u32> =
            slots.iter().copied().skip(pass).step_by(if pass == 0 { 1 } else { PASSES - 1 }).collect();
        let before = draft.entries().len();
        for (at, stretch) in tried.chunks(STRETCH).enumerate() {
            router.add(space, &repair::make_findable(space, &router, draft, stretch));
            report(if pass == 0 { (at * STRETCH) as f32 / tried.len() as f32 } else { 1.0 })?;
        }
        if draft.entries().len() == before {
            break;
        }
        // As a search will have it.
        router = Router::new(space, draft.entries());
    }
    Ok(router)
}

/// Joins each row's copies in a ring. They share the original's edges, so a walk can leave from any.
fn link_copies(draft: &mut Draft, originals: &[u32], slots: usize) {
    let ends = originals.iter().skip(1).copied().chain([slots as u32]);
    for (&first, end) in originals.iter().zip(ends).filter(|&(&first, end)| end - first > 1) {
        let shared = *draft.edges().get(first);
        for slot in first..end {
            let later = (slot + 1..end).take(COPY_EDGES);
            *draft.list_mut(slot) = padded(later.chain((slot != first).then_some(first)).chain(shared));
        }
    }
}
