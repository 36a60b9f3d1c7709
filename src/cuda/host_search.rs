//! A search from host memory to host memory.

use bytemuck::{cast_slice, cast_slice_mut};

use super::compute::Pipeline;
use super::index::{CudaIndex, Io};
use super::ports::{MAILBOX_BYTES, Port};
use super::tickets::NO_BAD_ROW;
use crate::error::Result;
use crate::neighbors::Neighbors;
use crate::plan::Request;
use crate::vectors::Vectors;

/// The most device memory that the queries and answers of one slice of a batch take.
const SLICE_BYTES: usize = if cfg!(test) { 2 * MAILBOX_BYTES } else { 64 << 20 };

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
    fn new(queries: Vectors<'_>, width: usize) -> Self {
        let mut end = 0;
        let mut place = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(256);
            start
        };
        place(size_of::<u32>());
        let (count, hits) = (queries.len(), queries.len() * width);
        let (queries, ids, distances, counts) =
            (place(queries.bytes().len()), place(hits * 8), place(hits * 4), place(count * 4));
        Self { queries, ids, distances, counts, bytes: end, width }
    }

    fn at(&self, block: u64) -> Io {
        let [queries, ids, distances, counts] =
            [self.queries, self.ids, self.distances, self.counts].map(|offset| block + offset as u64);
        Io { queries, ids, distances, counts, status: block, width: self.width }
    }
}

/// One slice of a batch, and where its answers go.
struct Slice<'a> {
    pipeline: Pipeline,
    layout: Layout,
    queries: &'a [u8],
    ids: &'a mut [u8],
    distances: &'a mut [u8],
    counts: &'a mut [u8],
}

impl CudaIndex {
    /// The caller has checked the queries' values, so the status word is never read.
    pub fn search(&self, queries: Vectors<'_>, request: &Request) -> Result<Neighbors> {
        let _entered = self.gpu.context.enter()?;
        let (count, width, element) = (queries.len(), request.k.min(self.rows), queries.element());
        let step = (SLICE_BYTES / (queries.row_bytes() + width * 12 + 4)).max(1);
        let (first, operation) = self.plan("host", request, count.min(step), element);
        let mut found = Neighbors::unfilled(count, width, self.backend(), first.plan());
        let mut first = Some((first, operation));
        for start in (0..count).step_by(step) {
            let end = count.min(start + step);
            let (pipeline, operation) =
                first.take().unwrap_or_else(|| self.plan("host", request, end - start, element));
            let queries = queries.slice(start..end);
            let slice = Slice {
                pipeline,
                layout: Layout::new(queries, width),
                queries: queries.bytes(),
                ids: cast_slice_mut(&mut found.ids[start * width..end * width]),
                distances: cast_slice_mut(&mut found.distances[start * width..end * width]),
                counts: cast_slice_mut(&mut found.counts[start..end]),
            };
            self.gpu.ports.lend(&self.gpu.context, operation, |port| {
                // SAFETY: a port is idle when it is lent.
                unsafe { port.mailbox.bytes_mut()[..4].copy_from_slice(cast_slice(&[NO_BAD_ROW])) };
                if slice.layout.bytes <= MAILBOX_BYTES {
                    self.search_in_mailbox(port, slice)
                } else {
                    self.search_in_scratch(port, slice)
                }
            })?;
        }
        Ok(found)
    }

    /// Once warm, this is the launches and one wait.
    fn search_in_mailbox(&self, port: &mut Port, slice: Slice<'_>) -> Result<()> {
        let Slice { pipeline, layout, queries, ids, distances, counts } = slice;
        // SAFETY: nothing has been queued on the port yet.
        unsafe { port.mailbox.bytes_mut()[layout.queries..][..queries.len()].copy_from_slice(queries) };
        let stream = port.stream.get();
        let (mut lease, descriptor) = self.admit(stream, port.stream_id, pipeline.scratch_bytes())?;
        let addresses = layout.at(port.mailbox.address()).with(descriptor, lease.scratch());
        self.gpu.module.launch_all(stream, &pipeline.launches(&addresses))?;
        lease.finish()?;
        // SAFETY: the stream has been waited for.
        let mailbox = unsafe { port.mailbox.bytes() };
        for (to, from) in [(ids, layout.ids), (distances, layout.distances), (counts, layout.counts)] {
            to.copy_from_slice(&mailbox[from..][..to.len()]);
        }
        Ok(())
    }

    /// The queries and answers go in front of the kernels' own scratch.
    fn search_in_scratch(&self, port: &Port, slice: Slice<'_>) -> Result<()> {
        let Slice { pipeline, layout, queries, ids, distances, counts } = slice;
        let stream = port.stream.get();
        let (mut lease, descriptor) =
            self.admit(stream, port.stream_id, layout.bytes + pipeline.scratch_bytes())?;
        let io = Io { status: port.mailbox.address(), ..layout.at(lease.scratch()) };
        // SAFETY: the port is waited for before `search` returns, however it does.
        unsafe { stream.copy_in(io.queries, queries) }?;
        let addresses = io.with(descriptor, lease.scratch() + layout.bytes as u64);
        self.gpu.module.launch_all(stream, &pipeline.launches(&addresses))?;
        for (to, from) in [(ids, io.ids), (distances, io.distances), (counts, io.counts)] {
            // SAFETY: as above.
            unsafe { stream.copy_out(to, from) }?;
        }
        lease.finish()
    }
}
