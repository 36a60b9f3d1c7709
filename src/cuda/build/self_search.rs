//! Searches an index for its own rows, while it is being built or written.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::cuda::kernels::{CopyColumns, Descriptor, FilterArgs, StatusWords};
use crate::cuda::pipeline::{BatchAddresses, DeviceFilter, Pipeline};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::search::Request;
use crate::types::Result;

/// The most device memory that the rows of one launch take.
const QUERY_BYTES: usize = 32 << 20;

/// Which slots a row may find.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    All,
    /// The other rows that are searched for, which must fit one launch.
    EachOther,
    /// The same, which are the newest slots, and this many slots before them.
    Latest(usize),
    /// Only its own, which gives a row's distance from itself.
    Itself,
    Entries,
}

/// `k` places for each row searched for; those left over hold `u64::MAX` and infinity.
pub(crate) struct Hits {
    slots: Vec<u64>,
    pub distances: Vec<f32>,
    k: usize,
}

impl Hits {
    /// The slots and distances that one row found, nearest first.
    pub fn of(&self, row: usize) -> impl Iterator<Item = (u32, f32)> {
        let places = row * self.k..(row + 1) * self.k;
        let hits = self.slots[places.clone()].iter().zip(&self.distances[places]);
        hits.map_while(|(&slot, &distance)| Some((slot.try_into().ok()?, distance)))
    }
}

impl DeviceIndex {
    /// How many rows one launch of such a search holds.
    pub fn self_search_room(&self) -> usize {
        QUERY_BYTES / self.descriptor.rows.stride as usize
    }

    /// `slots` may lie past the index's own count, if their rows are stored.
    pub fn search_own_rows(
        &self,
        stream: &BuildStream,
        slots: &[u32],
        request: &Request,
        scope: Scope,
    ) -> Result<Hits> {
        let rows = self.descriptor.rows;
        let k = request.k;
        let mut hits = Hits { slots: vec![0; slots.len() * k], distances: vec![0.0; slots.len() * k], k };
        let step = slots.len().min(self.self_search_room()).max(1);
        let words: Vec<u32> = match scope {
            Scope::Itself => (0..step as u32).flat_map(|at| [at, 1]).collect(),
            Scope::Latest(before) => (slots[0] - before as u32..=slots[slots.len() - 1]).collect(),
            _ => Vec::new(),
        };
        let pipeline = |count: usize, chosen: u64, list: u64| {
            let filter = match scope {
                Scope::All => DeviceFilter::whole(rows.count as usize),
                Scope::EachOther => {
                    let listed = DeviceFilter::listed(chosen, count);
                    DeviceFilter { args: FilterArgs { excluded: chosen, ..listed.args }, ..listed }
                }
                Scope::Latest(before) => {
                    let listed = DeviceFilter::listed(list, before + count);
                    DeviceFilter { args: FilterArgs { excluded: chosen, ..listed.args }, ..listed }
                }
                Scope::Entries => {
                    DeviceFilter::listed(self.descriptor.entries, self.descriptor.entry_count as usize)
                }
                Scope::Itself => DeviceFilter::for_each_query(list, chosen, 1),
            };
            Pipeline::new(self, request, filter, count, self.element).with_query_stride(rows.stride)
        };
        // Any addresses but null give the same plan.
        let scratch_bytes = slots.chunks(step).map(|part| pipeline(part.len(), 1, 1).scratch_bytes()).max();
        let (descriptor, chosen, list, scratch, io) = borrow_arena(stream, |arena| {
            let io = BatchAddresses {
                queries: arena.array::<u8>(step * rows.stride as usize),
                ids: arena.array::<u64>(step * k),
                distances: arena.array::<f32>(step * k),
                counts: arena.array::<u32>(step),
                status: arena.array::<StatusWords>(1),
                width: k,
                watched: false,
            };
            (
                arena.array::<Descriptor>(1),
                arena.array::<u32>(step),
                arena.array::<u32>(words.len()),
                arena.array::<u8>(scratch_bytes.unwrap_or(0)),
                io,
            )
        })?;
        stream.upload(descriptor, bytemuck::bytes_of(&Descriptor { ids: 0, ..self.descriptor }))?;
        stream.upload(list, cast_slice(&words))?;
        let answers = hits.slots.chunks_mut(step * k).zip(hits.distances.chunks_mut(step * k));
        for (part, (found, distances)) in slots.chunks(step).zip(answers) {
            stream.upload(chosen, cast_slice(part))?;
            let gather = CopyColumns {
                sources: chosen,
                ..CopyColumns::rows(rows.data, io.queries, rows.stride, part.len())
            };
            stream.launch(&gather.launch())?;
            pipeline(part.len(), chosen, list)
                .launches(descriptor, scratch, &io)
                .iter()
                .try_for_each(|launch| stream.launch(launch))?;
            stream.download(io.ids, cast_slice_mut(found))?;
            stream.download(io.distances, cast_slice_mut(distances))?;
        }
        Ok(hits)
    }
}
