//! One thread's own stream, on which it queues many searches before it waits for any.

use std::sync::Arc;

use anyhow::Result;
use bytemuck::cast_slice;
use warpwalk::gpu::{Buffer, DeviceNeighbors, DeviceQueries, PendingSearch, Stream};
use warpwalk::{Device, ElementType, Index, SearchOptions};

use super::calls::{Call, Calls, Hits, options};

const MOST_QUEUED: usize = 64;

pub struct OwnStream {
    stream: Stream,
    rows: Arc<Buffer<f32>>,
    /// Has room for the largest call, or for many small ones.
    answers: Buffer<u64>,
    words: usize,
}

/// Where one call's arrays start and end among the answers, in 64-bit words.
#[derive(Clone, Copy)]
struct Place {
    ids: usize,
    distances: usize,
    counts: usize,
    end: usize,
}

impl Place {
    fn from(ids: usize, call: &Call<'_>) -> Self {
        let batch = call.queries.len();
        let hits = call.queries.len() * call.k;
        let counts = ids + hits + hits.div_ceil(2);
        Self { ids, distances: ids + hits, counts, end: counts + batch.div_ceil(2) }
    }

    fn hits(self, words: &[u64], k: usize, query: usize) -> (&[u64], &[f32]) {
        let distances: &[f32] = cast_slice(&words[self.distances..self.counts]);
        let counts: &[u32] = cast_slice(&words[self.counts..self.end]);
        let hits = query * k..query * k + k.min(counts[query] as usize);
        (&words[self.ids..][hits.clone()], &distances[hits])
    }
}

impl OwnStream {
    pub fn several(count: usize, gpu: Device, calls: &Calls<'_>) -> Result<Vec<Self>> {
        let rows = Arc::new(Stream::new(gpu)?.upload(calls.rows)?);
        let words = calls.all.iter().map(|call| Place::from(0, call).end).max().unwrap_or(0);
        let one = |_| {
            let stream = Stream::new(gpu)?;
            Ok(Self { answers: stream.zeros(words)?, stream, rows: rows.clone(), words })
        };
        (0..count).map(one).collect()
    }

    pub fn make<'a>(&self, index: &Index, calls: impl Iterator<Item = &'a Call<'a>>) -> Result<()> {
        let mut queued = Vec::new();
        let mut used = 0;
        for call in calls {
            if queued.len() == MOST_QUEUED || Place::from(used, call).end > self.words {
                self.check(std::mem::take(&mut queued))?;
                used = 0;
            }
            let place = Place::from(used, call);
            queued.push((call, place, self.queue(index, call, &options(call.k), place)?));
            used = place.end;
        }
        self.check(queued)
    }

    /// Makes one call with other options of the same `k`, and waits for it.
    pub fn search(&self, index: &Index, call: &Call<'_>, options: &SearchOptions) -> Result<Hits> {
        let place = Place::from(0, call);
        self.queue(index, call, options, place)?.wait()?;
        let words = self.answers.download()?;
        let hits = (0..call.queries.len()).map(|query| place.hits(&words, call.k, query));
        Ok(hits.map(|(ids, distances)| (ids.to_vec(), distances.to_vec())).collect())
    }

    fn queue(
        &self,
        index: &Index,
        call: &Call<'_>,
        options: &SearchOptions,
        place: Place,
    ) -> warpwalk::Result<PendingSearch> {
        let batch = call.queries.len();
        let dim = call.queries.dim();
        let first = self.rows.address() + (call.first_row * dim * size_of::<f32>()) as u64;
        let queries = DeviceQueries::new(first, batch, dim, ElementType::F32);
        let address = |word: usize| self.answers.address() + (word * size_of::<u64>()) as u64;
        let answers =
            DeviceNeighbors::new(address(place.ids), address(place.distances), address(place.counts));
        // SAFETY: nothing writes the rows, the place is this search's alone until it is checked, and the
        // index, whose drop waits for its searches, goes before the buffers and the stream.
        unsafe { index.search_on_stream(queries, answers, options, self.stream.handle()) }
    }

    fn check(&self, queued: Vec<(&Call<'_>, Place, PendingSearch)>) -> Result<()> {
        queued.iter().rev().try_for_each(|(_, _, pending)| pending.wait())?;
        let words = self.answers.download()?;
        for (call, place, pending) in queued {
            call.check(pending.plan(), |query| place.hits(&words, call.k, query))?;
        }
        Ok(())
    }
}
