//! One search on a build's stream, from the host to the host.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};

use super::hits::Hits;
use crate::cuda::kernels::{CopyColumns, Descriptor, StatusWords};
use crate::cuda::pipeline::{BatchAddresses, DeviceFilter, Launches, Pipeline, Reads};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::search::Request;
use crate::types::{ElementType, Neighbors, Plan, Result, Vectors};

/// Bounds the device memory for the queries of one step, and for their answers.
const STEP_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Queries<'a> {
    /// The rows in these slots, which are near. They may lie past the index's own count.
    Stored(&'a [u32]),
    Host(Vectors<'a>),
}

impl Queries<'_> {
    /// Their number, their type, and the bytes from one to the next.
    pub fn shape(self, index: &DeviceIndex) -> (usize, ElementType, usize) {
        match self {
            Self::Stored(slots) => {
                (slots.len(), index.row_type.element, index.descriptor.rows.stride as usize)
            }
            Self::Host(rows) => (rows.len(), rows.element(), rows.row_bytes()),
        }
    }

    pub fn slice(self, part: Range<usize>) -> Self {
        match self {
            Self::Stored(slots) => Self::Stored(&slots[part]),
            Self::Host(rows) => Self::Host(rows.slice(part)),
        }
    }
}

impl DeviceIndex {
    /// How a search of all slots goes: a walk passes through the tombstones, and a scan takes only the live rows.
    pub fn own_filter(&self, request: &Request, element: ElementType) -> (Plan, DeviceFilter) {
        let whole = DeviceFilter::whole(self.len());
        match Pipeline::new(self, request, whole, 1, element, Reads::All).plan() {
            Plan::Graph => (Plan::Graph, whole),
            exact => (exact, DeviceFilter { args: self.live(), ..whole }),
        }
    }

    /// Searches the slots `among`, or all. An answer has `width` places, which is at least `k`, and no hits if its
    /// search gave up. It uses the scratch.
    pub fn search_on(
        &self,
        stream: &BuildStream,
        queries: Queries<'_>,
        request: &Request,
        among: Option<&[u32]>,
        reads: Reads,
        width: usize,
    ) -> Result<Hits> {
        let rows = self.descriptor.rows;
        let (total, element, stride) = queries.shape(self);
        let (_, all) = self.own_filter(request, element);
        let pipeline = |count: usize, list: u64| {
            let filter = among.map_or(all, |among| DeviceFilter::listed(list, among.len()));
            let pipeline =
                Pipeline::new(self, request, filter, count, element, reads).with_query_stride(stride as u32);
            if pipeline.plan() == Plan::Exact { pipeline.with_code_scan(false) } else { pipeline }
        };
        let mut hits = Hits::none(total, width)?;
        let step = (STEP_BYTES / stride.max(Neighbors::HIT_BYTES * width).max(1024)).min(total).max(1);
        // Any address but null gives the same plan.
        let scratch_bytes = [step, total % step].map(|count| pipeline(count.max(1), 1).scratch_bytes());
        let (descriptor, [chosen, list], scratch, io) = borrow_arena(stream, |arena| {
            let io = BatchAddresses {
                queries: arena.array::<u8>(step * stride),
                ids: arena.array::<u64>(step * width),
                distances: arena.array::<f32>(step * width),
                counts: arena.array::<u32>(step),
                status: arena.array::<StatusWords>(1),
                width,
                watched: false,
            };
            let lists = [step, among.map_or(0, <[u32]>::len)].map(|len| arena.array::<u32>(len));
            (
                arena.array::<Descriptor>(1),
                lists,
                arena.array::<u8>(scratch_bytes[0].max(scratch_bytes[1])),
                io,
            )
        })?;
        stream.upload(descriptor, bytes_of(&Descriptor { ids: 0, ..self.descriptor }))?;
        stream.upload(list, cast_slice(among.unwrap_or_default()))?;
        let answers = hits.slots.chunks_mut(step * width).zip(hits.distances.chunks_mut(step * width));
        for (first, (found, distances)) in (0..).step_by(step).zip(answers) {
            let part = first..total.min(first + step);
            match queries.slice(part.clone()) {
                Queries::Stored(slots) => {
                    stream.upload(chosen, cast_slice(slots))?;
                    let rows = CopyColumns::rows(rows.data, io.queries, rows.stride, part.len());
                    stream.launch(&CopyColumns { sources: chosen, ..rows }.launch())?;
                }
                Queries::Host(rows) => stream.upload(io.queries, rows.bytes())?,
            }
            // A search that gives up writes only its count.
            stream.fill(io.ids, u8::MAX, size_of_val(found))?;
            let launches = pipeline(part.len(), list).launches(descriptor, scratch, &io);
            launches.iter().try_for_each(|launch| stream.launch(launch))?;
            stream.download(io.ids, cast_slice_mut(found))?;
            stream.download(io.distances, cast_slice_mut(distances))?;
        }
        Ok(hits)
    }
}
