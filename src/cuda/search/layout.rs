//! Where the queries and answers of a search from host memory lie, in one block that starts with the status words.

use crate::cuda::kernels::StatusWords;
use crate::cuda::pipeline::BatchAddresses;

pub(crate) struct BatchLayout {
    pub queries: usize,
    pub ids: usize,
    pub distances: usize,
    pub counts: usize,
    pub bytes: usize,
    pub width: usize,
}

impl BatchLayout {
    const ALIGN: usize = 256;

    /// How many queries are sure to fit `bytes`, however the five parts are padded.
    pub fn queries_in(bytes: usize, row_bytes: usize, width: usize) -> usize {
        (bytes - 5 * Self::ALIGN) / (row_bytes + width * 12 + 4)
    }

    pub fn new(count: usize, row_bytes: usize, width: usize) -> Self {
        let mut end = 0;
        let mut place = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(Self::ALIGN);
            start
        };
        place(size_of::<StatusWords>());
        let hits = count * width;
        let queries = place(count * row_bytes);
        let ids = place(hits * 8);
        let distances = place(hits * 4);
        let counts = place(count * 4);
        Self { queries, ids, distances, counts, bytes: end, width }
    }

    pub fn at(&self, block: u64) -> BatchAddresses {
        let [queries, ids, distances, counts] =
            [self.queries, self.ids, self.distances, self.counts].map(|offset| block + offset as u64);
        BatchAddresses { queries, ids, distances, counts, status: block, width: self.width, watched: false }
    }
}
