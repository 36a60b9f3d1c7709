//! Links stored rows into the graph, a step of some thousands at a time.
//!
//! Each row takes candidates from a walk of the graph so far and from a scan of its own step, and prunes
//! them as a build does. Then it offers itself to the old rows that it links to; see `kernels/mend.cu`.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::carve::allocate;
use super::link::{Prune, SLACK};
use super::mend::CHECKED;
use super::precision::{self, FAR, NEAR};
use super::probe::{Hits, Scope};
use super::records::{Codes, Descriptor, Space, records};
use super::resident::Resident;
use super::space::{EncodeRows, Slots};
use super::sweep::TILE;
use crate::cuda::kernels::{Kernel, Launch};
use crate::cuda::{DeviceBuffer, Work};
use crate::error::Result;
use crate::graph::{DEGREE, NO_EDGE};
use crate::plan::{Plan, Request};
use crate::vectors::Vectors;

const STEP: usize = 4096;
const AMONG_OLD: Request = Request { k: 80, effort: 1.0, plan: None };
const AMONG_PEERS: Request = Request { k: 40, effort: 1.0, plan: Some(Plan::Exact) };

/// The most device memory that the codes of candidates take at one time.
const CODES_BYTES: usize = 64 << 20;

/// The row itself, other slots, and then [`NO_EDGE`].
type Candidates = [u32; TILE];
type List = [u32; DEGREE];

records! {
    struct Offer { old_row: u32, new_row: u32, to_parent: u32 }
    struct Adopt { index: u64, edges: u64, new_edges: u64, offers: u64, starts: u64, old_rows: u32, first_new: u32 }
}

struct Arrays {
    descriptor: u64,
    candidates: u64,
    codes: Codes,
    new_edges: u64,
    offers: u64,
    starts: u64,
}

pub(super) struct Inserter<'a> {
    rows: Vectors<'a>,
    step: usize,
    /// Rows whose candidates are coded at once.
    pruned_at_once: usize,
    space: Space,
    at: Arrays,
    _memory: (DeviceBuffer, Option<DeviceBuffer>),
}

impl<'a> Inserter<'a> {
    /// `rows` are stored in `index` after its last slot.
    pub fn new(work: &Work, index: &Resident, rows: Vectors<'a>) -> Result<Self> {
        let (centre, space) = index.linking_space(work, rows)?;
        let (values, bits) = index.precision.linking_code(rows.dim());
        let step = STEP.min(index.probe_room()).min(rows.len());
        let pruned_at_once = step.min(CODES_BYTES / (TILE * values * bits as usize / 8));
        let (memory, at) = allocate(work, |carver| Arrays {
            descriptor: carver.array::<Descriptor>(1),
            candidates: carver.array::<Candidates>(step),
            codes: carver.codes(pruned_at_once * TILE, values, bits),
            new_edges: carver.array::<List>(step),
            offers: carver.array::<Offer>(step * DEGREE),
            starts: carver.array::<u32>(step * DEGREE + 1),
        })?;
        work.upload(at.descriptor, bytemuck::bytes_of(&index.descriptor))?;
        Ok(Self { rows, step, pruned_at_once, space, at, _memory: (memory, centre) })
    }

    /// Raises the index's count over the rows. Gives the slots whose edges changed.
    pub fn insert(&self, work: &Work, index: &mut Resident) -> Result<Vec<u32>> {
        let mut changed = Vec::new();
        for done in (0..self.rows.len()).step_by(self.step) {
            let rows = self.rows.slice(done..self.rows.len().min(done + self.step));
            let new = index.len() as u32..(index.len() + rows.len()) as u32;
            let slots: Vec<u32> = new.clone().collect();
            let old = index.probe(work, &slots, &AMONG_OLD, Scope::All)?;
            let peers = index.probe(work, &slots, &AMONG_PEERS, Scope::Peers)?;
            let found = |at: usize| old.of(at).chain(peers.of(at)).map(|(slot, _)| slot);
            let lists = self.prune(
                work,
                index,
                (0..rows.len()).map(|at| candidates(slots[at], found(at))).collect(),
            )?;
            let lists = self.prune(work, index, with_incoming(&new, &lists))?;
            work.upload(index.edge_rows().slice(index.len(), rows.len()).data, cast_slice(&lists))?;
            changed.extend(self.offer(work, index, &new, &lists, &old)?);
            changed.extend(slots);
            index.unresolved += CHECKED * count_unresolved(index, rows, [&old, &peers]);
            index.descriptor.rows.count = new.end;
        }
        Ok(changed)
    }

    /// Leaves the lists in `new_edges` too.
    fn prune(&self, work: &Work, index: &Resident, all: Vec<Candidates>) -> Result<Vec<List>> {
        let Arrays { codes, new_edges, .. } = self.at;
        work.upload(self.at.candidates, cast_slice(&all))?;
        for first in (0..all.len()).step_by(self.pruned_at_once) {
            let count = self.pruned_at_once.min(all.len() - first);
            let candidates = self.at.candidates + (first * size_of::<Candidates>()) as u64;
            let encode = EncodeRows::all(index.descriptor.rows, self.space, codes);
            work.launch(&EncodeRows { chosen: candidates, count: (count * TILE) as u32, ..encode }.launch())?;
            let (first_row, most_edges) = (first as u32, DEGREE as u32 - 1);
            let prune = Prune {
                codes,
                candidates,
                edges: new_edges,
                first_row,
                most_edges,
                slack: SLACK,
                ..Prune::default()
            };
            work.launch(&prune.launch(count))?;
        }
        let mut lists = vec![[NO_EDGE; DEGREE]; all.len()];
        work.download(new_edges, cast_slice_mut(&mut lists))?;
        Ok(lists)
    }

    /// A new row's parent is the nearest old row that its walk found. Gives the old rows that were asked.
    fn offer(
        &self,
        work: &Work,
        index: &Resident,
        new: &Range<u32>,
        lists: &[List],
        old: &Hits,
    ) -> Result<Vec<u32>> {
        let mut offers = Vec::with_capacity(lists.len() * DEGREE);
        for (at, (new_row, list)) in new.clone().zip(lists).enumerate() {
            let parent = old.of(at).next().map(|(slot, _)| slot);
            let others = list[..DEGREE - 1].iter().copied().filter(|&slot| Some(slot) != parent);
            let asked = parent.into_iter().chain(others).filter(|&slot| slot < new.start);
            offers.extend(asked.map(|old_row| Offer {
                old_row,
                new_row,
                to_parent: (Some(old_row) == parent).into(),
            }));
        }
        offers.par_sort_unstable_by_key(|offer| (offer.old_row, offer.new_row));
        let (mut asked, mut starts) = (Vec::new(), vec![0]);
        for group in offers.chunk_by(|a, b| a.old_row == b.old_row) {
            asked.push(group[0].old_row);
            starts.push(starts[starts.len() - 1] + group.len() as u32);
        }
        work.upload(self.at.offers, cast_slice(&offers))?;
        work.upload(self.at.starts, cast_slice(&starts))?;
        let Arrays { descriptor, new_edges, offers, starts, .. } = self.at;
        let (edges, old_rows) = (index.descriptor.edges, asked.len() as u32);
        let job =
            Adopt { index: descriptor, edges, new_edges, offers, starts, old_rows, first_new: new.start };
        work.launch(&Launch::warps(
            Kernel::Adopt,
            asked.len(),
            self.space.padded_dim as usize + DEGREE,
            &job,
        ))?;
        Ok(asked)
    }
}

fn candidates(own: u32, others: impl Iterator<Item = u32>) -> Candidates {
    let mut all = [NO_EDGE; TILE];
    all.iter_mut().zip([own].into_iter().chain(others)).for_each(|(place, slot)| *place = slot);
    all
}

/// Each new row's edges and the new rows that link to it, those that chose it early first.
fn with_incoming(new: &Range<u32>, lists: &[List]) -> Vec<Candidates> {
    let mut incoming = vec![Vec::new(); lists.len()];
    for place in 0..DEGREE {
        for (from, list) in new.clone().zip(lists).filter(|(_, list)| new.contains(&list[place])) {
            incoming[(list[place] - new.start) as usize].push(from);
        }
    }
    let both = |((own, list), incoming): ((u32, &List), Vec<u32>)| {
        candidates(own, list.iter().copied().filter(|&slot| slot != NO_EDGE).chain(incoming))
    };
    new.clone().zip(lists).zip(incoming).map(both).collect()
}

/// How many of the checked `rows` have neighbours that the index's codes cannot tell apart.
fn count_unresolved(index: &Resident, rows: Vectors<'_>, hits: [&Hits; 2]) -> usize {
    let unresolved = |&at: &usize| {
        let mut distances: Vec<f32> =
            hits.iter().flat_map(|hits| hits.of(at)).map(|(_, distance)| distance).collect();
        distances.sort_by(f32::total_cmp);
        distances.get(FAR - 1).is_some_and(|&far| {
            let exposure =
                precision::exposure(index, Slots { rows, order: None }, at, distances[NEAR - 1], far);
            precision::Precision::tolerating(exposure) > index.precision
        })
    };
    let first = index.len().next_multiple_of(CHECKED) - index.len();
    (first..rows.len()).step_by(CHECKED).filter(unresolved).count()
}
