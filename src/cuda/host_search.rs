//! A search from host memory to host memory.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::combiner::Counted;
use super::compute::{Io, Pipeline};
use super::index::CudaIndex;
use super::ports::{MAILBOX_BYTES, Port};
use super::watch::Watch;
use crate::error::Result;
use crate::neighbors::Neighbors;
use crate::plan::{Plan, Request};
use crate::vectors::Vectors;

/// The most device memory that the queries and answers of one slice of a batch take.
const SLICE_BYTES: usize = if cfg!(test) { 2 * MAILBOX_BYTES } else { 64 << 20 };

/// A call is combined with others if one launch has room for this many like it.
const CALLS_IN_A_LAUNCH: usize = 4;

/// Offsets of a slice's queries and answers in one block, which starts with the status word.
struct Layout {
    queries: usize,
    ids: usize,
    distances: usize,
    counts: usize,
    bytes: usize,
    width: usize,
}

impl Layout {
    const ALIGN: usize = 256;

    /// How many queries are sure to fit `bytes`, however the five parts are padded.
    fn queries_in(bytes: usize, row_bytes: usize, width: usize) -> usize {
        (bytes - 5 * Self::ALIGN) / (row_bytes + width * 12 + 4)
    }

    fn new(count: usize, row_bytes: usize, width: usize) -> Self {
        let mut end = 0;
        let mut place = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(Self::ALIGN);
            start
        };
        place(size_of::<u32>());
        let hits = count * width;
        let (queries, ids, distances, counts) =
            (place(count * row_bytes), place(hits * 8), place(hits * 4), place(count * 4));
        Self { queries, ids, distances, counts, bytes: end, width }
    }

    fn at(&self, block: u64) -> Io {
        let [queries, ids, distances, counts] =
            [self.queries, self.ids, self.distances, self.counts].map(|offset| block + offset as u64);
        Io { queries, ids, distances, counts, status: block, width: self.width, watched: false }
    }
}

/// One slice of a batch, and where its answers go.
struct Slice<'a> {
    pipeline: Pipeline,
    layout: Layout,
    ids: &'a mut [u8],
    distances: &'a mut [u8],
    counts: &'a mut [u8],
}

impl<'a> Slice<'a> {
    fn new(pipeline: Pipeline, row_bytes: usize, found: &'a mut Neighbors, queries: Range<usize>) -> Self {
        let hits = queries.start * found.width..queries.end * found.width;
        Self {
            pipeline,
            layout: Layout::new(queries.len(), row_bytes, found.width),
            ids: cast_slice_mut(&mut found.ids[hits.clone()]),
            distances: cast_slice_mut(&mut found.distances[hits]),
            counts: cast_slice_mut(&mut found.counts[queries]),
        }
    }
}

impl CudaIndex {
    /// The caller has checked the queries' values, so the status word is never read.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        _among: Option<&std::sync::Arc<crate::selection::Selection>>,
    ) -> Result<Neighbors> {
        // A forked child must not wait in the combiner for threads that it does not have.
        self.gpu.context.usable()?;
        let (row_bytes, element, width) = (queries.row_bytes(), queries.element(), request.k.min(self.rows));
        let (lone, _) = self.plan("host", request, 1, element);
        let room = lone.most_combined().min(Layout::queries_in(MAILBOX_BYTES, row_bytes, width));
        if !(1..=room / CALLS_IN_A_LAUNCH).contains(&queries.len()) {
            return self.search_in_slices(queries, request, lone.plan());
        }
        self.combiner.search(queries, request, room, |calls, turn| {
            let _entered = self.gpu.context.enter()?;
            let count = calls.iter().map(|call| call.len()).sum::<usize>() / row_bytes;
            let (pipeline, operation) = self.plan("host", request, count, element);
            let mut found = Neighbors::unfilled(count, width, self.backend(), pipeline.plan());
            let slice = Slice::new(pipeline, row_bytes, &mut found, 0..count);
            let search = |port: &mut Port| self.search_in_mailbox(port, calls, slice, Some(turn));
            self.gpu.ports.lend(&self.gpu.context, operation, search)?;
            Ok(found)
        })
    }

    fn search_in_slices(&self, queries: Vectors<'_>, request: &Request, plan: Plan) -> Result<Neighbors> {
        let _entered = self.gpu.context.enter()?;
        let (count, width, element) = (queries.len(), request.k.min(self.rows), queries.element());
        let step = Layout::queries_in(SLICE_BYTES, queries.row_bytes(), width).max(1);
        let mut found = Neighbors::unfilled(count, width, self.backend(), plan);
        for start in (0..count).step_by(step) {
            let end = count.min(start + step);
            let (pipeline, operation) = self.plan("host", request, end - start, element);
            let slice = Slice::new(pipeline, queries.row_bytes(), &mut found, start..end);
            let queries = queries.slice(start..end).bytes();
            self.gpu.ports.lend(&self.gpu.context, operation, |port| {
                if slice.layout.bytes <= MAILBOX_BYTES {
                    self.search_in_mailbox(port, &[queries], slice, None)
                } else {
                    self.search_in_scratch(port, queries, slice)
                }
            })?;
        }
        Ok(found)
    }

    /// Once warm, this is the launches and no other driver call.
    fn search_in_mailbox(
        &self,
        port: &mut Port,
        calls: &[&[u8]],
        slice: Slice<'_>,
        turn: Option<Counted<'_>>,
    ) -> Result<()> {
        let Slice { pipeline, layout, ids, distances, counts } = slice;
        let mut at = layout.queries;
        for queries in calls {
            // SAFETY: nothing has been queued on the port yet.
            unsafe { port.mailbox.bytes_mut()[at..][..queries.len()].copy_from_slice(queries) };
            at += queries.len();
        }
        // SAFETY: as above.
        let watch = unsafe { Watch::begin(&mut port.mailbox, layout.counts..layout.counts + counts.len()) };
        let stream = port.stream.get();
        let (mut lease, descriptor) = self.admit(stream, port.stream_id, pipeline.scratch_bytes())?;
        let io = Io { watched: true, ..layout.at(port.mailbox.address()) };
        self.gpu.module.launch_all(stream, &pipeline.launches(descriptor, lease.scratch(), &io))?;
        drop(turn);
        // Only the driver can tell a slow search from one that met a fault.
        if watch.sees_every_count() {
            lease.finish_seen();
        } else {
            lease.finish()?;
            watch.require_every_count()?;
        }
        // SAFETY: the kernels have written all that they will.
        let mailbox = unsafe { port.mailbox.bytes() };
        for (to, from) in [(ids, layout.ids), (distances, layout.distances), (counts, layout.counts)] {
            to.copy_from_slice(&mailbox[from..][..to.len()]);
        }
        Ok(())
    }

    /// The queries and answers go in front of the kernels' own scratch.
    fn search_in_scratch(&self, port: &Port, queries: &[u8], slice: Slice<'_>) -> Result<()> {
        let Slice { pipeline, layout, ids, distances, counts } = slice;
        let stream = port.stream.get();
        let (mut lease, descriptor) =
            self.admit(stream, port.stream_id, layout.bytes + pipeline.scratch_bytes())?;
        let io = Io { status: port.mailbox.address(), ..layout.at(lease.scratch()) };
        // SAFETY: the port is waited for before `search` returns, however it does.
        unsafe { stream.copy_in(io.queries, queries) }?;
        let scratch = lease.scratch() + layout.bytes as u64;
        self.gpu.module.launch_all(stream, &pipeline.launches(descriptor, scratch, &io))?;
        for (to, from) in [(ids, io.ids), (distances, io.distances), (counts, io.counts)] {
            // SAFETY: as above.
            unsafe { stream.copy_out(to, from) }?;
        }
        lease.finish()
    }
}
