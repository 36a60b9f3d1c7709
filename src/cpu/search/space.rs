//! Distances from one point to stored rows: from codes where those can be trusted, else from the rows.

use crate::cpu::storage::{Codes, Scale, bit_dots, dots, encode, encode_bits};
use crate::distance::{Geometry, dot, length};
use crate::rows::{RowSet, Table, prefetch};

/// A coded distance is trusted once its square root is this many times the two codes' errors.
const TRUST: f32 = 4.0;

/// Rows beside their codes.
#[derive(Clone, Copy)]
pub(crate) struct Space<'a> {
    pub rows: RowSet<'a>,
    pub geometry: Geometry,
    centre: &'a [f32],
    codes: &'a Table<i8>,
    width: usize,
    are_bits: bool,
    scales: &'a Table<Scale>,
}

/// The point that distances are measured from.
#[derive(Clone, Copy)]
pub(crate) struct Scorer<'a> {
    space: &'a Space<'a>,
    /// Holds the point in row `row`.
    source: RowSet<'a>,
    row: usize,
    code: &'a [i8],
    scale: Scale,
    /// What scores leave out of every distance, to keep their precision.
    offset: f64,
    /// Whether to trust no code.
    pub exact: bool,
}

impl<'a> Space<'a> {
    pub fn new(rows: RowSet<'a>, codes: &'a Codes) -> Self {
        let Codes { geometry, centre, codes, width, are_bits, scales } = codes;
        Self { rows, geometry: *geometry, centre, codes, width: *width, are_bits: *are_bits, scales }
    }

    /// Measures from a stored row.
    #[inline(always)]
    pub fn at(&self, slot: u32) -> Scorer<'_> {
        let row = slot as usize;
        let code = self.code(slot);
        let scale = self.scales.get(slot);
        Scorer { space: self, source: self.rows, row, code, scale, offset: 0.0, exact: false }
    }

    /// Measures from one of `queries`, whose code goes in `code`.
    pub fn query<'p>(&'p self, queries: RowSet<'p>, row: usize, code: &'p mut Vec<i8>) -> Scorer<'p> {
        let query = queries.wide_row(row);
        code.clear();
        code.resize(self.width, 0);
        // Moving a query changes its inner products' order. Moving every row does not.
        let (scale, offset) = match self.geometry {
            Geometry::Dot => {
                (encode(&query, self.geometry, &vec![0.0; query.len()], code), -dot(&query, self.centre))
            }
            _ if self.are_bits => (encode_bits(&query, self.centre, code), 0.0),
            _ => (encode(&query, self.geometry, self.centre, code), 0.0),
        };
        Scorer { space: self, source: queries, row, code, scale, offset, exact: false }
    }

    /// About the distance between two stored rows. Under the inner product it is their squared L2 distance.
    pub fn apart(&self, from: u32, to: u32) -> f32 {
        let geometry = if self.geometry == Geometry::Dot { Geometry::Flat } else { self.geometry };
        let mut apart = 0.0;
        Self { geometry, ..*self }.at(from).score(&[to], |_, score| apart = score);
        apart
    }

    #[inline(always)]
    fn code(&self, slot: u32) -> &'a [i8] {
        self.codes.at(slot as usize)
    }

    #[inline(always)]
    pub fn prefetch_code(&self, slot: u32) {
        prefetch(self.code(slot));
        prefetch(self.scales.at(slot as usize));
    }

    pub fn prefetch_row(&self, slot: u32) {
        self.rows.prefetch(slot as usize);
    }
}

impl<'a> Scorer<'a> {
    pub fn space(&self) -> &'a Space<'a> {
        self.space
    }

    /// The true distance to `slot`.
    pub fn distance(&self, slot: u32) -> f64 {
        let Space { rows, geometry, .. } = *self.space;
        geometry.distance(&self.source.wide_row(self.row), &rows.wide_row(slot as usize))
    }

    /// About the distance that `score` stands for.
    pub fn distance_from(&self, score: f32) -> f64 {
        f64::from(score) + self.offset
    }

    /// The length of the point.
    pub fn length(&self) -> f64 {
        length(&self.source.wide_row(self.row))
    }

    /// Calls `each` with every one of `slots` and its score by the codes alone.
    #[inline(always)]
    pub fn estimate(&self, slots: &[u32], mut each: impl FnMut(u32, f32)) {
        let space = self.space;
        let own = self.scale;
        let mut levels = [0; 32];
        for slots in slots.chunks(levels.len()) {
            match space.are_bits {
                true => bit_dots(self.code, space.codes, slots, &mut levels),
                false => dots(self.code, space.codes, slots, &mut levels),
            }
            for (&slot, &levels) in slots.iter().zip(&levels) {
                let other = space.scales.get(slot);
                let product = own.step * levels as f32 * other.step;
                let apart = own.squared + other.squared - 2.0 * product;
                each(slot, if space.geometry == Geometry::Dot { -product } else { apart });
            }
        }
    }

    /// Calls `each` with every one of `slots` and a score that is good enough to steer by.
    #[inline(always)]
    pub fn score(&self, slots: &[u32], mut each: impl FnMut(u32, f32)) {
        self.estimate(
            slots,
            #[inline(always)]
            |slot, estimate| {
                each(
                    slot,
                    if self.is_too_coarse(slot, estimate) || self.exact {
                        self.true_score(slot)
                    } else {
                        estimate
                    },
                );
            },
        );
    }

    /// Whether `estimate` is small beside the codes' errors.
    #[inline(always)]
    fn is_too_coarse(&self, slot: u32, estimate: f32) -> bool {
        let own = self.scale;
        let other = self.space.scales.get(slot);
        if self.space.geometry != Geometry::Dot {
            return estimate < (TRUST * (own.error + other.error)).powi(2);
        }
        // Only one direction of an error counts in a product. Squares of products overflow an `f32`.
        let squared = |x: f32| f64::from(x).powi(2);
        let errors =
            f64::from(own.squared) * squared(other.error) + f64::from(other.squared) * squared(own.error);
        squared(estimate) * (self.space.rows.dim() as f64) < errors
    }

    #[cold]
    fn true_score(&self, slot: u32) -> f32 {
        (self.distance(slot) - self.offset) as f32
    }

    /// The least that the distance to `slot` can be, given its `score`, if `share` of the codes'
    /// errors points the worst way. With a share of 1 it is certain.
    #[inline(always)]
    pub fn at_least(&self, slot: u32, score: f32, share: f32) -> f32 {
        if self.space.geometry == Geometry::Dot {
            return (f64::from(score - share * self.product_error(slot)) + self.offset) as f32;
        }
        let errors = self.scale.error + self.space.scales.get(slot).error;
        (score.max(0.0).sqrt() - share * errors).max(0.0).powi(2)
    }

    /// The most that a coded inner product with `slot` can be off by.
    #[inline(always)]
    pub fn product_error(&self, slot: u32) -> f32 {
        let own = self.scale;
        let other = self.space.scales.get(slot);
        own.squared.sqrt() * other.error + own.error * (other.squared.sqrt() + other.error)
    }
}
