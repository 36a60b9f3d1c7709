//! A search from host memory to host memory.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::combiner::Kind;
use super::compute::{Io, Pipeline, Sieve, UNSETTLED};
use super::index::CudaIndex;
use super::layout::Layout;
use super::mailbox::Mailbox;
use super::ports::{Loan, MAILBOX_BYTES};
use super::sieve::Uploaded;
use crate::error::Result;
use crate::neighbors::{Answers, Neighbors};
use crate::plan::{Plan, Request};
use crate::selection::Selection;
use crate::sync::Poller;
use crate::vectors::{Rows, Vectors};

/// The most device memory that the queries and answers of one slice of a batch take.
const SLICE_BYTES: usize = if cfg!(test) { 2 * MAILBOX_BYTES } else { 64 << 20 };

/// A call is combined with others if one launch has room for this many like it.
const CALLS_IN_A_LAUNCH: usize = 4;

impl CudaIndex {
    /// The caller has checked the queries' values, so the status word is never read.
    pub fn search(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        among: Option<&Arc<Selection>>,
    ) -> Result<Neighbors> {
        // A forked child must not wait in the combiner for threads that it does not have.
        self.gpu.context.usable()?;
        let sieve = self.sieve(among.map(Arc::as_ref))?;
        let element = queries.element();
        let (lone, _) = self.plan("host", request, sieve, 1, element);
        let mut found =
            Neighbors::unfilled(queries.len(), request.k.min(sieve.allowed), self.backend(), lone.plan());
        let room =
            lone.most_combined().min(Layout::queries_in(MAILBOX_BYTES, queries.row_bytes(), found.width));
        if (1..=room / CALLS_IN_A_LAUNCH).contains(&queries.len()) {
            let kind = Kind {
                request: *request,
                element,
                among: among.map_or(0, |among| Arc::as_ptr(among).addr()),
                room,
            };
            self.search_combined(queries, kind, sieve, &mut found)?;
        } else {
            self.search_in_slices(queries, request, sieve, &mut found)?;
        }
        if among.is_some() && found.counts.contains(&UNSETTLED) {
            let unsettled: Vec<usize> =
                (0..queries.len()).filter(|&query| found.counts[query] == UNSETTLED).collect();
            let exact = Request { plan: Some(Plan::Exact), ..*request };
            found.scatter(&unsettled, &self.search(Rows::gather(queries, &unsettled).view(), &exact, among)?);
        }
        Ok(found)
    }

    /// Scans a short list of slots for each query, in one launch. Each of `lists` serves that many queries.
    pub fn scan_lists(&self, queries: Vectors<'_>, k: usize, lists: &[(usize, &[u32])]) -> Result<Neighbors> {
        let longest = lists.iter().map(|(_, slots)| slots.len()).max().unwrap_or(0);
        let mut found = Neighbors::unfilled(queries.len(), k.min(longest), self.backend(), Plan::Exact);
        if longest == 0 {
            return Ok(found);
        }
        let mut spans = Vec::new();
        let mut listed = Vec::new();
        for &(queries, slots) in lists {
            spans.extend([listed.len() as u32, slots.len() as u32].repeat(queries));
            listed.extend(slots);
        }
        let uploaded = Uploaded::new(&self.gpu, [&spans, &listed])?;
        let sieve = Sieve::for_each_query(
            uploaded.address(),
            uploaded.address() + size_of_val(&*spans) as u64,
            longest,
        );
        self.search_in_slices(
            queries,
            &Request { k, effort: 1.0, plan: Some(Plan::Exact) },
            sieve,
            &mut found,
        )?;
        Ok(found)
    }

    /// Once warm, this is at most one launch, and no other call that takes the driver's lock.
    fn search_combined(
        &self,
        queries: Vectors<'_>,
        kind: Kind,
        sieve: Sieve,
        found: &mut Neighbors,
    ) -> Result<()> {
        let row_bytes = queries.row_bytes();
        let width = found.width;
        let launch = |calls: &[&[u8]]| {
            let _entered = self.gpu.context.enter()?;
            let count = calls.iter().map(|call| call.len()).sum::<usize>() / row_bytes;
            let (pipeline, operation) = self.plan("host", &kind.request, sieve, count, kind.element);
            let port = self.gpu.borrow_port(operation)?;
            let mailbox = Mailbox::new(port, Layout::new(count, row_bytes, width), calls, count);
            // It needs no scratch, and its callers keep the index until it ends, so it needs no lane.
            let descriptor = self.descriptor.get_or_set_up(&self.gpu.pool, mailbox.stream())?;
            if !self.descriptor.is_seen() {
                descriptor.precede(mailbox.stream())?;
            }
            self.gpu
                .module
                .launch_all(mailbox.stream(), &pipeline.launches(descriptor.address(), 0, &mailbox.io()))?;
            Ok(mailbox)
        };
        let collect = |mailbox: &Mailbox, first, poller| {
            mailbox.collect(first, found.answers(0..queries.len()), poller)
        };
        self.combiner.search(queries, kind, launch, collect).map(|()| self.descriptor.mark_seen())
    }

    fn search_in_slices(
        &self,
        queries: Vectors<'_>,
        request: &Request,
        sieve: Sieve,
        found: &mut Neighbors,
    ) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        let count = queries.len();
        let row_bytes = queries.row_bytes();
        let width = found.width;
        let step = Layout::queries_in(SLICE_BYTES, row_bytes, width).max(1);
        for slice in (0..count).step_by(step).map(|start| start..count.min(start + step)) {
            let sieve = sieve.starting_at(slice.start);
            let (pipeline, operation) = self.plan("host", request, sieve, slice.len(), queries.element());
            let port = self.gpu.borrow_port(operation)?;
            let layout = Layout::new(slice.len(), row_bytes, width);
            let bytes = queries.slice(slice.clone()).bytes();
            let answers = found.answers(slice.clone());
            if layout.bytes <= MAILBOX_BYTES {
                self.search_in_mailbox(
                    &pipeline,
                    &Mailbox::new(port, layout, &[bytes], slice.len()),
                    answers,
                )?;
            } else {
                self.search_in_scratch(&pipeline, &port, &layout, bytes, answers)?;
            }
        }
        Ok(())
    }

    fn search_in_mailbox(&self, pipeline: &Pipeline, mailbox: &Mailbox, answers: Answers<'_>) -> Result<()> {
        let (mut lease, descriptor) =
            self.admit(mailbox.stream(), mailbox.stream_id(), pipeline.scratch_bytes())?;
        self.gpu
            .module
            .launch_all(mailbox.stream(), &pipeline.launches(descriptor, lease.scratch(), &mailbox.io()))?;
        mailbox.collect(0, answers, Poller::start(self.combiner.is_crowded())).map(|()| lease.finish_seen())
    }

    /// The queries and answers go in front of the kernels' own scratch.
    fn search_in_scratch(
        &self,
        pipeline: &Pipeline,
        port: &Loan,
        layout: &Layout,
        queries: &[u8],
        answers: Answers<'_>,
    ) -> Result<()> {
        let stream = port.stream.get();
        let (mut lease, descriptor) =
            self.admit(stream, port.stream_id, layout.bytes + pipeline.scratch_bytes())?;
        let io = Io { status: port.mailbox.address(), ..layout.at(lease.scratch()) };
        // SAFETY: the port is waited for before `search` returns, however it does.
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
        lease.finish().map(|()| port.mark_idle())
    }
}
