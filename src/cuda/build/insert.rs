//! Links stored rows into the graph, a step of some thousands at a time.
//!
//! Each row takes candidates from a search of the graph so far and from a scan of its own step, and prunes
//! them as a build does. Then it offers itself to the old rows that it links to; see
//! `kernels/build/reverse_edges.cu`.

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::coding::{FAR, Gap, NEAR};
use super::nearest_old::nearest_old;
use super::self_search::Scope;
use crate::cuda::kernels::{
    AddReverseEdges, CodingSpace, DEGREE, Descriptor, Kernel, Launch, Prune, ReverseEdge, RowNote, TILE, WARP,
};
use crate::cuda::offload::Hits;
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::cuda::storage::{
    ArenaLayout, Chosen, Coder, DeviceIndex, FRAME_SAMPLE, Precision, allocate_arena, padded_dim,
};
use crate::graph::{CELLS_ALPHA, List, NO_EDGE, distinct, padded};
use crate::search::Request;
use crate::types::{Metric, Result, Stage};
use crate::util::SlotSet;

const STEP: usize = 16_384;
const AMONG_NEW: Request = Request::exact(40);

/// The scan also covers this many rows that were added before the step. New rows may be of a kind to which few edges lead yet.
const LATEST: usize = 1000;

/// The most device memory that the codes of candidates take at one time.
const CODES_BYTES: usize = 32 << 20;

/// The row itself, then other slots or [`NO_EDGE`].
type Candidates = [u32; TILE];

struct Arrays {
    descriptor: u64,
    candidates: u64,
    new_edges: u64,
    offers: u64,
    starts: u64,
    detours: u64,
    codes: u64,
}

pub(crate) struct Inserter<'a> {
    slots: &'a [u32],
    notes: &'a [RowNote],
    step: usize,
    space: CodingSpace,
    at: Arrays,
    _memory: (DeviceBuffer, Option<DeviceBuffer>),
}

impl<'a> Inserter<'a> {
    /// For the rows that are stored in `slots`, which rise, and have these `notes`.
    pub fn new(
        stream: &BuildStream,
        index: &DeviceIndex,
        slots: &'a [u32],
        notes: &'a [RowNote],
    ) -> Result<Self> {
        let sampled = if index.metric == Metric::InnerProduct { notes.len().min(FRAME_SAMPLE) } else { 0 };
        let sample = index.fetched(stream, &slots[..sampled])?;
        let (centre, space) = index.linking_space(stream, sample.view())?;
        let step = STEP.min(index.self_search_room()).min(notes.len());
        let float_codes = step * TILE * padded_dim(index.row_type.dim) * size_of::<f32>();
        let (memory, at) = allocate_arena(stream, |arena| Arrays {
            descriptor: arena.array::<Descriptor>(1),
            candidates: arena.array::<Candidates>(step),
            new_edges: arena.array::<List>(step),
            offers: arena.array::<ReverseEdge>(step * DEGREE),
            starts: arena.array::<u32>(step * DEGREE + 1),
            detours: arena.array::<u32>(step * DEGREE),
            // With their factors, of which there are at most a sixteenth as many bytes.
            codes: arena.array::<u8>(float_codes.min(CODES_BYTES) * 17 / 16),
        })?;
        stream.upload(at.descriptor, bytemuck::bytes_of(&index.descriptor))?;
        Ok(Self { slots, notes, step, space, at, _memory: (memory, centre) })
    }

    /// Makes the slots live. `earlier` are the live rows that were added last.
    pub fn insert(
        &self,
        stream: &BuildStream,
        index: &mut DeviceIndex,
        earlier: &[u32],
        stage: Stage<'_>,
    ) -> Result<()> {
        for (at, (slots, notes)) in self.slots.chunks(self.step).zip(self.notes.chunks(self.step)).enumerate()
        {
            let done = at * self.step;
            stage.report_count(done, self.notes.len())?;
            let old = nearest_old(stream, index, slots)?;
            let before = self.slots[..done].iter().rev().chain(earlier.iter().rev()).take(LATEST);
            let latest = Vec::from_iter(before.chain(slots).copied());
            let in_step = index.search_own_rows(stream, slots, &AMONG_NEW, Scope::Among(&latest))?;
            let needs: Vec<Precision> = (0..notes.len())
                .into_par_iter()
                .map(|at| precision_needed(index, notes[at], at, [&old, &in_step]))
                .collect();
            let found =
                |at: usize| candidates(slots[at], old.of(at).chain(in_step.of(at)).map(|(slot, _)| slot));
            let mut lists = self.prune(stream, index, &needs, found)?;
            if slots.len() > 1 {
                let incoming = incoming(slots, &lists);
                let both = |at: usize| candidates(slots[at], lists[at].iter().chain(&incoming[at]).copied());
                lists = self.prune(stream, index, &needs, both)?;
            }
            self.link(stream, index, slots, &lists, &old)?;
            for (&needed, note) in needs.iter().zip(notes) {
                let is_coarse = needed > index.precision || note.tail > index.longest_tail * note.from_centre;
                index.drift.add(note.from_centre, is_coarse);
            }
            index.descriptor.rows.count = index.descriptor.rows.count.max(slots[slots.len() - 1] + 1);
            index.catalog.removed.remove_all(slots);
            index.device_catalog.set_removed(stream, &index.catalog)?;
            // The next step's walks read them. The old rows keep theirs, though their edges change a little.
            index.measure_spacings(stream, slots, slots.len())?;
        }
        Ok(())
    }

    /// Chooses the edges of each row of a step: from byte codes, unless it `needs` floats.
    fn prune(
        &self,
        stream: &BuildStream,
        index: &DeviceIndex,
        needs: &[Precision],
        candidates_of: impl Fn(usize) -> Candidates + Sync,
    ) -> Result<Vec<List>> {
        let mut lists = vec![[NO_EDGE; DEGREE]; needs.len()];
        for precision in [Precision::Bytes, Precision::Floats] {
            let rows: Vec<usize> =
                (0..needs.len()).filter(|&at| needs[at].max(Precision::Bytes) == precision).collect();
            let all: Vec<Candidates> = rows.par_iter().map(|&at| candidates_of(at)).collect();
            rows.into_iter()
                .zip(self.prune_in(stream, index, precision, &all)?)
                .for_each(|(at, list)| lists[at] = list);
        }
        Ok(lists)
    }

    fn prune_in(
        &self,
        stream: &BuildStream,
        index: &DeviceIndex,
        precision: Precision,
        all: &[Candidates],
    ) -> Result<Vec<List>> {
        let (values, bits) = precision.linking_code(index.row_type.dim);
        let at_once = all.len().min(CODES_BYTES / (TILE * values * bits as usize / 8)).max(1);
        let codes = ArenaLayout::at(self.at.codes).codes(at_once * TILE, values, bits);
        let edges = self.at.new_edges;
        stream.upload(self.at.candidates, cast_slice(all))?;
        for first in (0..all.len()).step_by(at_once) {
            let count = at_once.min(all.len() - first);
            let candidates = self.at.candidates + (first * size_of::<Candidates>()) as u64;
            let chosen = Chosen::Slots(all[first..first + count].as_flattened());
            index.encode(stream, chosen, &[Coder::whole(self.space, codes)], Stage::unwatched())?;
            let first_row = first as u32;
            let most_edges = DEGREE as u32 - 1;
            let prune = Prune {
                codes,
                candidates,
                edges,
                first_row,
                most_edges,
                coded_by_place: 1,
                alpha: CELLS_ALPHA,
                ..Prune::default()
            };
            stream.launch(&prune.launch(count))?;
        }
        let mut lists = vec![[NO_EDGE; DEGREE]; all.len()];
        stream.download(edges, cast_slice_mut(&mut lists)).map(|()| lists)
    }

    /// Gives the `new` slots their `lists`, and offers them to the old rows in those. A new row's parent is the
    /// nearest old row that its walk found.
    fn link(
        &self,
        stream: &BuildStream,
        index: &mut DeviceIndex,
        new: &[u32],
        lists: &[List],
        old: &Hits,
    ) -> Result<()> {
        let is_new = SlotSet::from_iter(new.iter().copied());
        let mut offers = Vec::with_capacity(lists.len() * DEGREE);
        for (at, (&new_row, list)) in new.iter().zip(lists).enumerate() {
            let parent = old.of(at).next().map(|(slot, _)| slot);
            let others = list[..DEGREE - 1].iter().copied().filter(|&slot| Some(slot) != parent);
            let asked = parent.into_iter().chain(others).filter(|&slot| slot != NO_EDGE && !is_new.has(slot));
            offers.extend(asked.map(|old_row| ReverseEdge {
                old_row,
                new_row,
                new_list: at as u32,
                to_parent: (Some(old_row) == parent).into(),
            }));
        }
        offers.par_sort_unstable_by_key(|offer| u64::from(offer.old_row) << 32 | u64::from(offer.new_row));
        let mut asked = Vec::new();
        let mut starts = vec![0];
        for group in offers.chunk_by(|a, b| a.old_row == b.old_row) {
            asked.push(group[0].old_row);
            starts.push(starts[starts.len() - 1] + group.len() as u32);
        }
        index.own_lists(stream, &distinct([new, &asked].concat()))?;
        index.edges.write(stream, new, lists)?;
        stream.upload(self.at.new_edges, cast_slice(lists))?;
        stream.upload(self.at.offers, cast_slice(&offers))?;
        stream.upload(self.at.starts, cast_slice(&starts))?;
        let job = AddReverseEdges {
            index: self.at.descriptor,
            edges: index.descriptor.edges,
            new_edges: self.at.new_edges,
            reversed: self.at.offers,
            starts: self.at.starts,
            detours: self.at.detours,
            old_rows: asked.len() as u32,
            offers: offers.len() as u32,
        };
        stream.launch(&Launch::threads(Kernel::FindDetours, offers.len() * WARP, &job))?;
        stream.launch(&Launch::warps(
            Kernel::AddReverseEdges,
            asked.len(),
            self.space.padded_dim as usize + DEGREE,
            &job,
        ))
    }
}

fn candidates(own: u32, others: impl Iterator<Item = u32>) -> Candidates {
    padded([own].into_iter().chain(others))
}

/// The new rows that link to each new row, those that chose it early first.
fn incoming(new: &[u32], lists: &[List]) -> Vec<Vec<u32>> {
    let is_new = SlotSet::from_iter(new.iter().copied());
    let mut incoming = vec![Vec::new(); lists.len()];
    for place in 0..DEGREE {
        for (&from, list) in new.iter().zip(lists).filter(|(_, list)| is_new.has(list[place])) {
            incoming[new.partition_point(|&slot| slot < list[place])].push(from);
        }
    }
    incoming
}

/// The shortest code, from the index's own up, that tells apart the neighbours that row `at` has found.
fn precision_needed(index: &DeviceIndex, note: RowNote, at: usize, hits: [&Hits; 2]) -> Precision {
    let mut distances = [f32::INFINITY; 2 * FAR];
    for (hits, half) in hits.iter().zip(distances.chunks_mut(FAR)) {
        half.iter_mut().zip(hits.of(at)).for_each(|(place, (_, distance))| *place = distance);
    }
    distances.sort_unstable_by(f32::total_cmp);
    let near = distances[NEAR - 1];
    let far = distances[FAR - 1];
    let sensitivity =
        if far.is_finite() { index.sensitivity(note, Gap::new(index.metric, near, far)) } else { 0.0 };
    Precision::tolerating(sensitivity).max(index.precision)
}
