//! What the host works out about the records that several kernels read.

use super::generated;
use super::generated::{
    BatchArgs, DeviceCodes, DeviceRows, ElementTag, FACTORS_BYTES, FilterArgs, MetricTag, OwnFilter, Shuffle,
};
use crate::graph::{DEGREE, NO_EDGE};
use crate::search::{ALLOW, DENY, patience};
use crate::types::{ElementType, MAX_MAGNITUDE, Metric};

const _: () = assert!(
    generated::DEGREE == DEGREE && generated::NONE == NO_EDGE && generated::MAX_MAGNITUDE == MAX_MAGNITUDE
);

const _: () = assert!(
    generated::REFERENCE_HIT == patience::REFERENCE_HIT
        && generated::SURVEYED_ROWS == patience::SURVEYED_ROWS
        && generated::WINDOW_MARGIN == patience::WINDOW_MARGIN
        && generated::OUTLIER_MULTIPLE == patience::OUTLIER_MULTIPLE
        && generated::HEAD_START == patience::HEAD_START
        && generated::TRIAL_SHARE == patience::TRIAL_SHARE
        && generated::SLOW == patience::SLOW
        && generated::SLOW_GROWTH == patience::SLOW_GROWTH
        && generated::MOST_FOR_SLOW == patience::MOST_FOR_SLOW
);

const _: () = assert!(generated::ALLOW == ALLOW && generated::DENY == DENY);

pub(crate) fn metric_tag(metric: Metric) -> MetricTag {
    match metric {
        Metric::SquaredL2 | Metric::Hamming => MetricTag::SQUARED_L2,
        Metric::Cosine => MetricTag::COSINE,
        Metric::InnerProduct => MetricTag::INNER_PRODUCT,
    }
}

impl DeviceRows {
    pub fn new(data: u64, count: usize, dim: usize, stride: usize, element: ElementType) -> Self {
        let element = match element {
            ElementType::F32 => ElementTag::F32,
            ElementType::F16 => ElementTag::F16,
            ElementType::I8 => ElementTag::I8,
            ElementType::U8 => ElementTag::U8,
            ElementType::Bf16 => ElementTag::BF16,
            ElementType::Bit => ElementTag::BIT,
        };
        Self { data, count: count as u32, dim: dim as u32, stride: stride as u32, element }
    }

    pub fn slice(self, first: usize, count: usize) -> Self {
        Self { data: self.data + first as u64 * u64::from(self.stride), count: count as u32, ..self }
    }
}

impl BatchArgs {
    /// `count` of the queries, from `first` on.
    pub fn slice(self, first: usize, count: usize) -> Self {
        let each = if self.filter.each == 0 {
            0
        } else {
            self.filter.each + (first * size_of::<OwnFilter>()) as u64
        };
        let hits = first as u64 * u64::from(self.width);
        Self {
            queries: self.queries.slice(first, count),
            ids: self.ids + hits * size_of::<u64>() as u64,
            distances: self.distances + hits * size_of::<f32>() as u64,
            counts: self.counts + (first * size_of::<u32>()) as u64,
            filter: FilterArgs { each, ..self.filter },
            first_query: self.first_query + first as u32,
            ..self
        }
    }
}

impl DeviceCodes {
    /// How many a code has.
    pub fn values(self) -> usize {
        (self.stride * 8 / self.bits) as usize
    }

    /// The codes from `first` on.
    pub fn starting_at(self, first: usize) -> Self {
        let data = self.data + first as u64 * u64::from(self.stride);
        Self { data, factors: self.factors + (first * FACTORS_BYTES) as u64, ..self }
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
