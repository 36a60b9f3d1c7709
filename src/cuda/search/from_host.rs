//! One round of launches, from host memory to host memory.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::combiner::CallKind;
use super::layout::BatchLayout;
use super::pinned_batch::PinnedBatch;
use super::searcher::Searcher;
use crate::cuda::kernels::{CopyColumns, NEEDS_SCAN};
use crate::cuda::offload::Queries;
use crate::cuda::pipeline::{BatchAddresses, DeviceFilter, Pipeline, Reads, SCANNED};
use crate::cuda::runtime::{PINNED_BYTES, StreamGuard};
use crate::search::{Request, Selection};
use crate::types::{Answers, Neighbors, Result, Vectors};
use crate::util::sync::Poller;

/// The most device memory that the queries and answers of one slice of a batch take.
const SLICE_BYTES: usize = if cfg!(test) { 2 * PINNED_BYTES } else { 64 << 20 };

/// A call is combined with others if one launch has room for this many like it.
const CALLS_IN_A_LAUNCH: usize = 4;

/// What one round does with all of its queries.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub request: &'a Request,
    pub filter: DeviceFilter,
    pub reads: Reads,
    /// The places of an answer.
    pub width: usize,
}

impl Searcher {
    /// Shares a launch with other calls, if it is small enough. The walks of such a launch have no scratch, and
    /// so no scan: a query that gives up is left as [`NEEDS_SCAN`]. Also says whether it did.
    pub fn launch_or_combine(
        &self,
        queries: Vectors<'_>,
        round: Round<'_>,
        selection: Option<&Arc<Selection>>,
    ) -> Result<(Neighbors, bool)> {
        let Round { request, filter, reads, width } = round;
        let element = queries.element();
        let (lone, _) = self.plan("host", request, filter, 1, element, reads);
        let mut found = Neighbors::unfilled(queries.len(), width, self.backend(), lone.plan())?;
        let room =
            lone.most_combined().min(BatchLayout::queries_in(PINNED_BYTES, queries.row_bytes(), width));
        if !(1..=room / CALLS_IN_A_LAUNCH).contains(&queries.len()) {
            return self.search_in_slices(Queries::Host(queries), round, &mut found).map(|()| (found, false));
        }
        let selection = selection.map_or(0, |selection| Arc::as_ptr(selection).addr());
        let kind = CallKind { request: *request, element, selection, room };
        self.search_combined(queries, kind, round, &mut found).map(|()| (found, true))
    }

    /// Once warm, this is at most one launch, and no other call that takes the driver's lock.
    fn search_combined(
        &self,
        queries: Vectors<'_>,
        kind: CallKind,
        Round { filter, reads, .. }: Round<'_>,
        found: &mut Neighbors,
    ) -> Result<()> {
        let row_bytes = queries.row_bytes();
        let width = found.width;
        let launch = |calls: &[&[u8]]| {
            let _entered = self.gpu.context.enter()?;
            let count = calls.iter().map(|call| call.len()).sum::<usize>() / row_bytes;
            let (pipeline, operation) = self.plan("host", &kind.request, filter, count, kind.element, reads);
            let pooled = self.gpu.borrow_stream(operation)?;
            let batch = PinnedBatch::new(pooled, BatchLayout::new(count, row_bytes, width), calls, count);
            // It needs no scratch, and its callers keep the index until it ends, so it needs no workspace.
            let descriptor = self.descriptor.get_or_set_up(&self.gpu.pool, batch.stream())?;
            if !self.descriptor.is_seen() {
                descriptor.precede(batch.stream())?;
            }
            self.gpu
                .module
                .launch_all(batch.stream(), &pipeline.launches(descriptor.address(), 0, &batch.io()))?;
            Ok(batch)
        };
        let collect = |batch: &PinnedBatch, first, poller| {
            batch.collect(first, found.answers(0..queries.len()), poller)
        };
        self.combiner.search(queries, kind, launch, collect).map(|()| self.descriptor.mark_seen())
    }

    /// A query that not even the scan of the codes can serve is left as [`NEEDS_SCAN`].
    pub fn search_in_slices(
        &self,
        queries: Queries<'_>,
        Round { request, filter, reads, .. }: Round<'_>,
        found: &mut Neighbors,
    ) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        let (count, element, row_bytes) = queries.shape(&self.device);
        let width = found.width;
        let step = BatchLayout::queries_in(SLICE_BYTES, row_bytes, width).max(1);
        for slice in (0..count).step_by(step).map(|start| start..count.min(start + step)) {
            let filter = filter.starting_at(slice.start);
            let (pipeline, operation) = self.plan("host", request, filter, slice.len(), element, reads);
            let pipeline = pipeline.with_code_scan(true).with_query_stride(row_bytes as u32);
            let pooled = self.gpu.borrow_stream(operation)?;
            let layout = BatchLayout::new(slice.len(), row_bytes, width);
            let answers = found.answers(slice.clone());
            match queries.slice(slice) {
                Queries::Host(rows) if layout.bytes <= PINNED_BYTES => {
                    let batch = PinnedBatch::new(pooled, layout, &[rows.bytes()], rows.len());
                    self.search_in_pinned(&pipeline, &batch, answers)?;
                }
                queries => self.search_in_scratch(&pipeline, &pooled, &layout, queries, answers)?,
            }
        }
        for (count, scanned) in found.counts.iter_mut().zip(&mut found.scanned) {
            if *count != NEEDS_SCAN && *count & SCANNED != 0 {
                *count -= SCANNED;
                *scanned = true;
            }
        }
        Ok(())
    }

    fn search_in_pinned(&self, pipeline: &Pipeline, batch: &PinnedBatch, answers: Answers<'_>) -> Result<()> {
        let (mut lease, descriptor) =
            self.admit(batch.stream(), batch.stream_id(), pipeline.scratch_bytes())?;
        self.gpu
            .module
            .launch_all(batch.stream(), &pipeline.launches(descriptor, lease.scratch(), &batch.io()))?;
        let poller = Poller::start(self.combiner.is_crowded());
        if pipeline.outlasts_its_answers() {
            return lease.finish().and_then(|()| batch.collect(0, answers, poller));
        }
        batch.collect(0, answers, poller).map(|()| lease.finish_seen())
    }

    /// The queries and answers go in front of the kernels' own scratch.
    fn search_in_scratch(
        &self,
        pipeline: &Pipeline,
        pooled: &StreamGuard,
        layout: &BatchLayout,
        queries: Queries<'_>,
        answers: Answers<'_>,
    ) -> Result<()> {
        let stream = pooled.stream.get();
        let (mut lease, descriptor) =
            self.admit(stream, pooled.stream_id, layout.bytes + pipeline.scratch_bytes())?;
        let io = BatchAddresses { status: pooled.pinned.address(), ..layout.at(lease.scratch()) };
        // The room of the counts is free until the search, and has a word for each slot.
        let (room, bytes) = match queries {
            Queries::Host(rows) => (io.queries, rows.bytes()),
            Queries::Stored(slots) => (io.counts, cast_slice(slots)),
        };
        // SAFETY: the stream is waited for before `search` returns, however it does.
        unsafe { stream.copy_in(room, bytes) }?;
        if let Queries::Stored(slots) = queries {
            let rows = self.device.descriptor.rows;
            let all = CopyColumns::rows(rows.data, io.queries, rows.stride, slots.len());
            self.gpu.module.launch(stream, &CopyColumns { sources: room, ..all }.launch())?;
        }
        let scratch = lease.scratch() + layout.bytes as u64;
        self.gpu.module.launch_all(stream, &pipeline.launches(descriptor, scratch, &io))?;
        let Answers { ids, distances, counts } = answers;
        for (to, from) in [
            (cast_slice_mut(ids), io.ids),
            (cast_slice_mut(distances), io.distances),
            (cast_slice_mut(counts), io.counts),
        ] {
            // SAFETY: as above.
            unsafe { stream.copy_out(to, from) }?;
        }
        lease.finish().map(|()| pooled.mark_idle())
    }
}
