//! A search from host memory to host memory.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::combiner::CallKind;
use super::layout::BatchLayout;
use super::pinned_batch::PinnedBatch;
use super::searcher::Searcher;
use crate::cuda::kernels::NEEDS_SCAN;
use crate::cuda::pipeline::{BatchAddresses, DeviceFilter, Pipeline, SCANNED};
use crate::cuda::runtime::{PINNED_BYTES, StreamGuard};
use crate::search::{Request, Selection};
use crate::types::{Answers, Neighbors, Plan, Result, Rows, Vectors};
use crate::util::sync::Poller;

/// The most device memory that the queries and answers of one slice of a batch take.
const SLICE_BYTES: usize = if cfg!(test) { 2 * PINNED_BYTES } else { 64 << 20 };

/// A call is combined with others if one launch has room for this many like it.
const CALLS_IN_A_LAUNCH: usize = 4;

impl Searcher {
    /// The caller has checked the queries' values, so the status word is never read.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        selection: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        // A forked child must not wait in the combiner for threads that it does not have.
        self.gpu.context.usable()?;
        let filter = self.filter(selection.map(Arc::as_ref))?;
        let element = queries.element();
        let (lone, _) = self.plan("host", request, filter, 1, element);
        let mut found =
            Neighbors::unfilled(queries.len(), request.k.min(filter.allowed), self.backend(), lone.plan())?;
        let room =
            lone.most_combined().min(BatchLayout::queries_in(PINNED_BYTES, queries.row_bytes(), found.width));
        if (1..=room / CALLS_IN_A_LAUNCH).contains(&queries.len()) {
            let kind = CallKind {
                request: *request,
                element,
                selection: selection.map_or(0, |selection| Arc::as_ptr(selection).addr()),
                room,
            };
            self.search_combined(queries, kind, filter, &mut found)?;
        } else {
            self.search_in_slices(queries, request, filter, &mut found)?;
        }
        if found.counts.contains(&NEEDS_SCAN) {
            let flagged: Vec<usize> =
                (0..queries.len()).filter(|&query| found.counts[query] == NEEDS_SCAN).collect();
            // A combined launch has no scratch for the scan of the codes, so its walks are made again with some.
            let request = if lone.can_scan_codes() { *request } else { Request::exact(request.k) };
            let mut scanned = Neighbors::unfilled(flagged.len(), found.width, self.backend(), Plan::Exact)?;
            self.search_in_slices(Rows::gather(queries, &flagged)?.view(), &request, filter, &mut scanned)?;
            found.scatter(&flagged, &scanned);
        }
        Ok(found)
    }

    /// Once warm, this is at most one launch, and no other call that takes the driver's lock.
    fn search_combined(
        &self,
        queries: Vectors<'_>,
        kind: CallKind,
        filter: DeviceFilter,
        found: &mut Neighbors,
    ) -> Result<()> {
        let row_bytes = queries.row_bytes();
        let width = found.width;
        let launch = |calls: &[&[u8]]| {
            let _entered = self.gpu.context.enter()?;
            let count = calls.iter().map(|call| call.len()).sum::<usize>() / row_bytes;
            let (pipeline, operation) = self.plan("host", &kind.request, filter, count, kind.element);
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

    pub fn search_in_slices(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        filter: DeviceFilter,
        found: &mut Neighbors,
    ) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        let count = queries.len();
        let row_bytes = queries.row_bytes();
        let width = found.width;
        let step = BatchLayout::queries_in(SLICE_BYTES, row_bytes, width).max(1);
        for slice in (0..count).step_by(step).map(|start| start..count.min(start + step)) {
            let filter = filter.starting_at(slice.start);
            let (pipeline, operation) = self.plan("host", request, filter, slice.len(), queries.element());
            let pipeline = pipeline.with_code_scan(SCANNED);
            let pooled = self.gpu.borrow_stream(operation)?;
            let layout = BatchLayout::new(slice.len(), row_bytes, width);
            let bytes = queries.slice(slice.clone()).bytes();
            let answers = found.answers(slice.clone());
            if layout.bytes <= PINNED_BYTES {
                self.search_in_pinned(
                    &pipeline,
                    &PinnedBatch::new(pooled, layout, &[bytes], slice.len()),
                    answers,
                )?;
            } else {
                self.search_in_scratch(&pipeline, &pooled, &layout, bytes, answers)?;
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
        queries: &[u8],
        answers: Answers<'_>,
    ) -> Result<()> {
        let stream = pooled.stream.get();
        let (mut lease, descriptor) =
            self.admit(stream, pooled.stream_id, layout.bytes + pipeline.scratch_bytes())?;
        let io = BatchAddresses { status: pooled.pinned.address(), ..layout.at(lease.scratch()) };
        // SAFETY: the stream is waited for before `search` returns, however it does.
        unsafe { stream.copy_in(io.queries, queries) }?;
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
