//! A batch whose queries and answers stay on the GPU, so that no copy is timed.

use std::ops::Range;

use warpwalk::gpu::{Buffer, DeviceNeighbors, DeviceQueries, Stream};
use warpwalk::{Device, ElementType, Index, Plan, Result, SearchOptions};

use crate::readers::Matrix;

pub struct DeviceBatch {
    stream: Stream,
    rows: Buffer<u8>,
    row_bytes: usize,
    dim: usize,
    element: ElementType,
    ids: Buffer<u64>,
    distances: Buffer<f32>,
    counts: Buffer<u32>,
    k: usize,
}

impl DeviceBatch {
    pub fn new(device: Device, queries: &Matrix, k: usize) -> Result<Self> {
        let stream = Stream::new(device)?;
        Ok(Self {
            rows: stream.upload(queries.bytes())?,
            row_bytes: queries.bytes().len() / queries.rows,
            dim: queries.dim,
            element: queries.vectors()?.element(),
            ids: stream.zeros(queries.rows * k)?,
            distances: stream.zeros(queries.rows * k)?,
            counts: stream.zeros(queries.rows)?,
            stream,
            k,
        })
    }

    /// Submits one search for these of the queries, and waits for it. `options` have the batch's `k`.
    /// Gives the plan, and how many queries were scanned.
    pub fn search(
        &mut self,
        index: &Index,
        rows: Range<usize>,
        options: &SearchOptions,
    ) -> Result<(Plan, usize)> {
        let at = |address: u64, row_bytes: usize| address + (rows.start * row_bytes) as u64;
        let queries =
            DeviceQueries::new(at(self.rows.address(), self.row_bytes), rows.len(), self.dim, self.element);
        let answers = DeviceNeighbors::new(
            at(self.ids.address(), self.k * size_of::<u64>()),
            at(self.distances.address(), self.k * size_of::<f32>()),
            at(self.counts.address(), size_of::<u32>()),
        );
        // SAFETY: `self` owns the stream and the arrays, and is borrowed until the search has ended.
        let pending = unsafe { index.search_on_stream(queries, answers, options, self.stream.handle()) }?;
        Ok((pending.plan(), pending.scanned()?))
    }

    /// Each query's hits in the last search for it.
    pub fn ids(&self) -> Result<Vec<Vec<u64>>> {
        let ids = self.ids.download()?;
        let counts = self.counts.download()?;
        Ok(ids.chunks(self.k).zip(counts).map(|(ids, count)| ids[..count as usize].to_vec()).collect())
    }
}
