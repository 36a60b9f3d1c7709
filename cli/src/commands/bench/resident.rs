//! A batch whose queries and answers stay on the GPU, so that no copy is timed.

use warpwalk::gpu::{Buffer, DeviceNeighbors, DeviceQueries, Stream};
use warpwalk::{Device, Index, Plan, Result, SearchOptions};

use crate::readers::Matrix;

pub struct Resident {
    stream: Stream,
    /// The memory that `queries` describes.
    _rows: Buffer<u8>,
    queries: DeviceQueries,
    ids: Buffer<u64>,
    distances: Buffer<f32>,
    counts: Buffer<u32>,
    k: usize,
}

impl Resident {
    pub fn new(device: Device, queries: &Matrix, k: usize) -> Result<Self> {
        let stream = Stream::new(device)?;
        let rows = stream.upload(queries.bytes())?;
        Ok(Self {
            queries: DeviceQueries::new(
                rows.address(),
                queries.rows,
                queries.dim,
                queries.vectors()?.element(),
            ),
            _rows: rows,
            ids: stream.zeros(queries.rows * k)?,
            distances: stream.zeros(queries.rows * k)?,
            counts: stream.zeros(queries.rows)?,
            stream,
            k,
        })
    }

    /// Submits one search, and waits for it.
    pub fn search(&mut self, index: &Index, effort: f32) -> Result<Plan> {
        let answers =
            DeviceNeighbors::new(self.ids.address(), self.distances.address(), self.counts.address());
        let options = SearchOptions::new(self.k).effort(effort);
        // SAFETY: `self` owns the stream and the arrays, and is borrowed until the search has ended.
        let pending =
            unsafe { index.search_on_stream(self.queries, answers, &options, self.stream.handle()) }?;
        pending.wait()?;
        Ok(pending.plan())
    }

    /// Each query's hits in the last search.
    pub fn ids(&self) -> Result<Vec<Vec<u64>>> {
        let (ids, counts) = (self.ids.download()?, self.counts.download()?);
        Ok(ids.chunks(self.k).zip(counts).map(|(ids, count)| ids[..count as usize].to_vec()).collect())
    }
}
