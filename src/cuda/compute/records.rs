//! The records that several kernels read. `kernels/records.cuh` defines and explains them.

use bytemuck::{Pod, Zeroable};

use crate::metric::Metric;
use crate::vectors::ElementType;

/// Declares structs that a kernel reads, with C's layout and no hidden padding.
macro_rules! records {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name { $(pub(in crate::cuda::compute) $field: $type),* }
    )*};
}
pub(super) use records;

records! {
    pub(super) struct Rows { data: u64, count: u32, dim: u32, stride: u32, element: u32 }
    pub(super) struct Space { centre: u64, transform: Transform, padded_dim: u32, length: f32, norm_weight: f32 }
    pub(super) struct Codes { data: u64, factors: u64, stride: u32, bits: u32 }
    pub(super) struct Shuffle { first: u32, step: u32 }

    /// One snapshot's pointers, shape and coding, as the search kernels read them.
    pub(crate) struct Descriptor {
        rows: Rows,
        row_space: Space,
        query_space: Space,
        codes: Codes,
        entry_codes: Codes,
        edges: u64,
        ids: u64,
        entries: u64,
        entry_count: u32,
        metric: u32,
    }

    pub(super) struct Among { barred: u64, listed: u64, spans: u64, shunned: u64, barred_words: u32, count: u32 }

    pub(super) struct Batch {
        index: u64,
        queries: Rows,
        ids: u64,
        distances: u64,
        counts: u64,
        bad_query: u64,
        k: u32,
        width: u32,
        watched: u32,
        unused: u32,
        among: Among,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Transform(u32);

impl Transform {
    pub const KEEP: Self = Self(0);
    pub const TO_LENGTH: Self = Self(1);
    pub const INVERT: Self = Self(2);
}

pub(super) fn metric_tag(metric: Metric) -> u32 {
    match metric {
        Metric::SquaredL2 => 0,
        Metric::Cosine => 1,
        Metric::InnerProduct => 2,
    }
}

impl Rows {
    pub fn new(data: u64, count: usize, dim: usize, stride: usize, element: ElementType) -> Self {
        let element = match element {
            ElementType::F32 => 0,
            ElementType::F16 => 1,
            ElementType::I8 => 2,
            ElementType::U8 => 3,
        };
        Self { data, count: count as u32, dim: dim as u32, stride: stride as u32, element }
    }

    pub fn slice(self, first: usize, count: usize) -> Self {
        Self { data: self.data + first as u64 * u64::from(self.stride), count: count as u32, ..self }
    }
}

impl Codes {
    pub const FACTORS_BYTES: usize = size_of::<[f32; 2]>();

    /// The codes from `first` on.
    pub fn starting_at(self, first: usize) -> Self {
        let data = self.data + first as u64 * u64::from(self.stride);
        Self { data, factors: self.factors + (first * Self::FACTORS_BYTES) as u64, ..self }
    }
}

impl Shuffle {
    /// Steps of the golden ratio spread every stretch of the pass evenly over `rows`.
    pub fn new(rows: usize, seed: u64) -> Self {
        let rows = rows.max(1) as u64;
        let coprime = |&step: &u64| {
            let mut a = step;
            let mut b = rows;
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let step = ((rows as f64 * 0.618_033_988_75) as u64..rows).find(coprime).unwrap_or(1);
        Self { first: (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) % rows) as u32, step: step as u32 }
    }

    pub fn row(self, position: usize, rows: usize) -> u32 {
        ((u64::from(self.first) + position as u64 * u64::from(self.step)) % rows.max(1) as u64) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_visits_every_row_once() {
        for rows in (1..200).chain([1024, 30_030]) {
            let shuffle = Shuffle::new(rows, 7);
            let mut visited: Vec<u32> = (0..rows).map(|position| shuffle.row(position, rows)).collect();
            visited.sort_unstable();
            assert!(visited.into_iter().eq(0..rows as u32), "{rows} rows");
        }
    }
}
