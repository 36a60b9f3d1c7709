//! The queries and answers of one search on a stream. Their memory lives as long as the process.

use bytemuck::Pod;
use warpwalk::gpu::{DeviceNeighbors, DeviceQueries, PendingSearch, PreparedSearch};
use warpwalk::{ElementType, Index, Neighbors, Result, SearchOptions};

use crate::cuda::{self, must};
use crate::support::data::Data;
use crate::{K, by_graph};

#[derive(Clone, Copy)]
pub struct Arrays {
    pub queries: u64,
    pub ids: u64,
    pub distances: u64,
    pub counts: u64,
    len: usize,
    dim: usize,
}

impl Arrays {
    pub fn on_device(queries: &Data) -> Self {
        Self::new(queries, cuda::allocate)
    }

    pub fn new(queries: &Data, allocate: impl Fn(usize) -> u64) -> Self {
        let len = queries.len();
        let dim = queries.dim;
        let bytes = [len * dim * 4, len * K * 8, len * K * 4, len * 4];
        let [address, ids, distances, counts] = bytes.map(allocate);
        let arrays = Self { queries: address, ids, distances, counts, len, dim };
        arrays.ask(queries);
        arrays
    }

    /// Writes the queries, and wipes the last answers.
    pub fn ask(&self, queries: &Data) {
        assert_eq!((queries.len(), queries.dim), (self.len, self.dim));
        let values: Vec<f32> = (0..self.len).flat_map(|row| queries.row(row)).copied().collect();
        let zeros = vec![0u64; self.len * K];
        // SAFETY: both ends of each copy have that many bytes. The wait ends a staged copy.
        unsafe {
            must!(cuMemcpy(self.queries, values.as_ptr().expose_provenance() as u64, size_of_val(&*values)));
            must!(cuMemcpy(self.ids, zeros.as_ptr().expose_provenance() as u64, size_of_val(&*zeros)));
            must!(cuCtxSynchronize());
        }
    }

    fn described(&self) -> (DeviceQueries, DeviceNeighbors) {
        let queries = DeviceQueries::new(self.queries, self.len, self.dim, ElementType::F32);
        (queries, DeviceNeighbors::new(self.ids, self.distances, self.counts))
    }

    pub fn search(&self, index: &Index, options: &SearchOptions, stream: usize) -> Result<PendingSearch> {
        let (queries, neighbors) = self.described();
        // SAFETY: streams and arrays outlive each case, which waits before it uses the arrays again.
        unsafe { index.search_on_stream(queries, neighbors, options, stream) }
    }

    pub fn prepare(&self, index: &Index) -> PreparedSearch {
        let (queries, neighbors) = self.described();
        index.prepare(queries, neighbors, &by_graph()).unwrap()
    }

    #[track_caller]
    pub fn assert_hold(&self, expected: &Neighbors) {
        let ids = read::<u64>(self.ids, self.len * K);
        let distances = read::<f32>(self.distances, self.len * K);
        for (query, count) in read::<u32>(self.counts, self.len).into_iter().enumerate() {
            let got = (count as usize, &ids[query * K..][..K], &distances[query * K..][..K]);
            assert_eq!(got, (K, expected.ids(query), expected.distances(query)), "query {query}");
        }
    }
}

pub fn read<T: Pod>(address: u64, len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec::<T>(len);
    // SAFETY: the vector has that many bytes, and a copy to it has ended when the call returns.
    unsafe {
        must!(cuMemcpy(values.as_mut_ptr().expose_provenance() as u64, address, size_of_val(&*values)))
    };
    values
}
