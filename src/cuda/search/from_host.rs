//! One round of launches, from host memory to host memory.

use bytemuck::{cast_slice, cast_slice_mut};

use super::layout::BatchLayout;
use super::own_filters::OwnFilters;
use super::pinned_batch::PinnedBatch;
use super::searcher::Searcher;
use crate::cuda::kernels::{CopyColumns, NEEDS_SCAN};
use crate::cuda::offload::Queries;
use crate::cuda::pipeline::{BatchAddresses, DeviceFilter, Launches, Pipeline, Reads, SCANNED};
use crate::cuda::runtime::{Operation, PINNED_BYTES, StreamGuard};
use crate::search::{FilterGroup, Request};
use crate::types::{Answers, Neighbors, Plan, Result, Vectors};

/// The most device memory that the queries and answers of one slice of a batch take.
const SLICE_BYTES: usize = if cfg!(test) { 2 * PINNED_BYTES } else { 64 << 20 };

/// A call is small if one launch has room for this many like it.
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
    /// The most queries like these that one launch answers as it would each alone, or 0 if the call is not small.
    pub fn room_for(&self, queries: Vectors<'_>, round: Round<'_>) -> usize {
        let (lone, _) = self.plan("host", round.request, round.filter, 1, queries.element(), round.reads);
        let room =
            lone.most_combined().min(BatchLayout::queries_in(PINNED_BYTES, queries.row_bytes(), round.width));
        if (1..=room / CALLS_IN_A_LAUNCH).contains(&queries.len()) { room } else { 0 }
    }

    /// Starts the walks of small calls. Once warm, this is one launch, and no other call that takes the driver's lock.
    /// Such walks have no scratch, and so no scan: a query that gives up is left as [`NEEDS_SCAN`].
    pub fn launch_small(
        &self,
        queries: Vectors<'_>,
        Round { request, filter, reads, width }: Round<'_>,
    ) -> Result<PinnedBatch> {
        let _entered = self.gpu.context.enter()?;
        let (pipeline, operation) =
            self.plan("host", request, filter, queries.len(), queries.element(), reads);
        let pooled = self.gpu.borrow_stream(operation)?;
        let batch =
            PinnedBatch::new(pooled, BatchLayout::new(queries.len(), queries.row_bytes(), width), queries);
        // Its callers keep the snapshot until it ends, so it needs no workspace.
        self.gpu
            .module
            .launch_all(batch.stream(), &pipeline.launches(self.device.address(), 0, &batch.io()))?;
        Ok(batch)
    }

    /// Also says whether the call was small, and so had no scan.
    pub fn first_round(
        &self,
        queries: Vectors<'_>,
        round: Round<'_>,
        plan: Plan,
    ) -> Result<(Neighbors, bool)> {
        let mut found = Neighbors::unfilled(queries.len(), round.width, self.backend(), plan)?;
        if self.room_for(queries, round) == 0 {
            return self.search_in_slices(Queries::Host(queries), round, &mut found).map(|()| (found, false));
        }
        let mut batch = self.launch_small(queries, round)?;
        batch.wait(false)?;
        batch.collect(0, found.answers(0..queries.len()));
        Ok((found, true))
    }

    /// A query that not even the scan of the codes can serve is left as [`NEEDS_SCAN`].
    pub fn search_in_parts(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        groups: &[FilterGroup],
    ) -> Result<Neighbors> {
        let _entered = self.gpu.context.enter()?;
        let width = request.k.min(self.device.catalog.live());
        let OwnFilters { parts, held: _held } =
            self.plan_own_filters(groups, request, queries.element(), width, true)?;
        let plan = parts.plan();
        let mut found = Neighbors::unfilled(queries.len(), width, self.backend(), plan)?;
        let pooled = self.gpu.borrow_stream(Operation::Search {
            kind: "host",
            queries: queries.len(),
            k: request.k,
            plan,
        })?;
        let layout = BatchLayout::new(queries.len(), queries.row_bytes(), width);
        self.search_in_scratch(
            &parts,
            &pooled,
            &layout,
            Queries::Host(queries),
            found.answers(0..queries.len()),
        )?;
        note_scanned(&mut found);
        Ok(found)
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
            let (pipeline, operation) = self.plan("host", request, filter, slice.len(), element, reads);
            let pipeline = pipeline.with_code_scan(true).with_query_stride(row_bytes as u32);
            let pooled = self.gpu.borrow_stream(operation)?;
            let layout = BatchLayout::new(slice.len(), row_bytes, width);
            let answers = found.answers(slice.clone());
            match queries.slice(slice) {
                Queries::Host(rows) if layout.bytes <= PINNED_BYTES => {
                    let mut batch = PinnedBatch::new(pooled, layout, rows);
                    self.search_in_pinned(&pipeline, &mut batch, answers)?;
                }
                queries => self.search_in_scratch(&pipeline, &pooled, &layout, queries, answers)?,
            }
        }
        note_scanned(found);
        Ok(())
    }

    fn search_in_pinned(
        &self,
        pipeline: &Pipeline,
        batch: &mut PinnedBatch,
        answers: Answers<'_>,
    ) -> Result<()> {
        let mut lease = self.lease(batch.stream(), batch.stream_id(), pipeline.scratch_bytes())?;
        let launches = pipeline.launches(self.device.address(), lease.scratch(), &batch.io());
        self.gpu.module.launch_all(batch.stream(), &launches)?;
        match pipeline.outlasts_its_answers() {
            true => lease.finish().and_then(|()| batch.wait(false))?,
            false => batch.wait(false).map(|()| lease.finish_seen())?,
        }
        batch.collect(0, answers);
        Ok(())
    }

    /// The queries and answers go in front of the kernels' own scratch.
    fn search_in_scratch(
        &self,
        pipeline: &impl Launches,
        pooled: &StreamGuard,
        layout: &BatchLayout,
        queries: Queries<'_>,
        answers: Answers<'_>,
    ) -> Result<()> {
        let stream = pooled.stream.get();
        let mut lease = self.lease(stream, pooled.stream_id, layout.bytes + pipeline.scratch_bytes())?;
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
        self.gpu.module.launch_all(stream, &pipeline.launches(self.device.address(), scratch, &io))?;
        // A copy to pageable memory spins until the stream gets to it.
        let turn = stream.spin_or_sleep();
        let Answers { ids, distances, counts } = answers;
        for (to, from) in [
            (cast_slice_mut(ids), io.ids),
            (cast_slice_mut(distances), io.distances),
            (cast_slice_mut(counts), io.counts),
        ] {
            // SAFETY: as above.
            unsafe { stream.copy_out(to, from) }?;
        }
        drop(turn);
        lease.finish().map(|()| pooled.mark_idle())
    }
}

fn note_scanned(found: &mut Neighbors) {
    for (count, scanned) in found.counts.iter_mut().zip(&mut found.scanned) {
        if *count != NEEDS_SCAN && *count & SCANNED != 0 {
            *count -= SCANNED;
            *scanned = true;
        }
    }
}
