//! Seeded rows of several kinds.

use std::ops::Range;

use fastrand::Rng;
use warpwalk::{ElementType, Vectors, bf16, f16};

pub const ELEMENTS: [ElementType; 5] =
    [ElementType::F32, ElementType::F16, ElementType::I8, ElementType::U8, ElementType::Bf16];

/// Rows as an index is given them, beside the same numbers as `f32` for the oracle.
#[derive(Clone)]
pub struct Data {
    pub dim: usize,
    values: Vec<f32>,
    narrow: Option<Narrow>,
}

#[derive(Clone)]
enum Narrow {
    F16(Vec<f16>),
    Bf16(Vec<bf16>),
    I8(Vec<i8>),
    U8(Vec<u8>),
}

impl Data {
    pub fn new(values: Vec<f32>, dim: usize) -> Self {
        Self { dim, values, narrow: None }
    }

    /// Independent N(0, 1) values.
    pub fn normal(len: usize, dim: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let normal = |_| (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
        Self::new((0..len * dim).map(normal).collect(), dim)
    }

    /// Like real embeddings: values of about N(0, 1) that lie near a space of few dimensions.
    pub fn embedded(len: usize, dim: usize, seed: u64) -> Self {
        const RANK: usize = 12;
        let points = Self::normal(len, RANK, seed + 1);
        let axes = Self::normal(dim, RANK, seed + 2);
        Self::normal(len, dim, seed).map(|row, column, noise| {
            let along: f32 = points.row(row).iter().zip(axes.row(column)).map(|(a, b)| a * b).sum();
            along / (RANK as f32).sqrt() + 0.05 * noise
        })
    }

    /// Row `i` lies at N(0, `spread`²) from centre `i % count`, and the centres at N(0, `apart`²).
    pub fn blobs(len: usize, dim: usize, count: usize, apart: f32, spread: f32, seed: u64) -> Self {
        let centres = Self::normal(count, dim, seed + 1);
        Self::normal(len, dim, seed)
            .map(|row, column, x| apart * centres.row(row % count)[column] + spread * x)
    }

    /// Each row times e to the power of an N(0, `sigma`²) draw.
    pub fn with_skewed_norms(&self, sigma: f32, seed: u64) -> Self {
        let logs = Self::normal(self.len(), 1, seed);
        self.map(|row, _, x| x * (sigma * logs.values[row]).exp())
    }

    /// Each row scaled to length 1.
    pub fn unit(&self) -> Self {
        let length = |row: &[f32]| row.iter().map(|x| x * x).sum::<f32>().sqrt();
        let lengths: Vec<f32> = self.values.chunks(self.dim).map(length).collect();
        self.map(|row, _, x| x / lengths[row])
    }

    /// `f32` rows, from each value's row, column and old value.
    pub fn map(&self, change: impl Fn(usize, usize, f32) -> f32) -> Self {
        let mut values = self.values.clone();
        for (row, values) in values.chunks_mut(self.dim).enumerate() {
            values.iter_mut().enumerate().for_each(|(column, x)| *x = change(row, column, *x));
        }
        Self::new(values, self.dim)
    }

    /// Rounds to `element`. N(0, 1) values are spread over all of an 8-bit type's range.
    pub fn stored_as(&self, element: ElementType) -> Self {
        fn round<T: Copy + Into<f32>>(data: &Data, to: fn(f32) -> T, wrap: fn(Vec<T>) -> Narrow) -> Data {
            let narrow: Vec<T> = data.values.iter().map(|&x| to(x)).collect();
            Data {
                dim: data.dim,
                values: narrow.iter().map(|&x| x.into()).collect(),
                narrow: Some(wrap(narrow)),
            }
        }
        match element {
            ElementType::F32 => Self::new(self.values.clone(), self.dim),
            ElementType::F16 => round(self, f16::from_f32, Narrow::F16),
            ElementType::Bf16 => round(self, bf16::from_f32, Narrow::Bf16),
            ElementType::I8 => round(self, |x| (x * 40.0).round() as i8, Narrow::I8),
            ElementType::U8 => round(self, |x| (x * 40.0 + 128.0).round() as u8, Narrow::U8),
            other => panic!("no test data of {other}"),
        }
    }

    /// The signs of the values, eight to a byte.
    pub fn packed(&self) -> Self {
        let byte = |eight: &[f32]| eight.iter().fold(0, |byte, &x| byte << 1 | u8::from(x > 0.0));
        let bytes = Vec::from_iter(self.values.chunks(8).map(byte));
        Self {
            dim: self.dim / 8,
            values: bytes.iter().map(|&x| x.into()).collect(),
            narrow: Some(Narrow::U8(bytes)),
        }
    }

    /// The `f32` rows with these numbers.
    pub fn pick(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self::new(rows.into_iter().map(|row| self.row(row)).collect::<Vec<_>>().concat(), self.dim)
    }

    /// `len` `f32` rows: these, over and over.
    pub fn cycled(&self, len: usize) -> Self {
        self.pick((0..self.len()).cycle().take(len))
    }

    /// Splits into `f32` rows to index and, from the end, `queries` more of their kind.
    pub fn split(&self, queries: usize) -> (Self, Self) {
        let rows = self.len() - queries;
        (self.pick(0..rows), self.pick(rows..self.len()))
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.dim..][..self.dim]
    }

    pub fn vectors(&self) -> Vectors<'_> {
        self.slice(0..self.len())
    }

    pub fn slice(&self, rows: Range<usize>) -> Vectors<'_> {
        let range = rows.start * self.dim..rows.end * self.dim;
        let vectors = match &self.narrow {
            None => Vectors::new(&self.values[range], self.dim),
            Some(Narrow::F16(values)) => Vectors::new(&values[range], self.dim),
            Some(Narrow::Bf16(values)) => Vectors::new(&values[range], self.dim),
            Some(Narrow::I8(values)) => Vectors::new(&values[range], self.dim),
            Some(Narrow::U8(values)) => Vectors::new(&values[range], self.dim),
        };
        vectors.unwrap()
    }
}
