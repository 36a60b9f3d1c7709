//! The measures of distance that searches and builds work in.

use super::sums::{byte_products, dot, length, sum_pairs};
use crate::types::{ElementType, Metric, Vectors};

/// Under the inner product, edges are chosen between rows divided by this power of their length. That draws
/// the long rows, which are the answers, towards the middle. With 2, every row would link to the few longest
/// and none to a fairly long one; with 1, a walk could not climb to them.
pub(crate) const INVERSION: f64 = 1.375;

/// Under inversion, a squared length below this counts as zero, so that no distance overflows.
const TINY: f64 = 1e-32;

/// All but `Dot` are squared L2 between rows that have been scaled by [`Geometry::weight`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Geometry {
    Flat,
    /// One minus the cosine.
    Sphere,
    /// Between the points `x / |x|^INVERSION`. Rows that are near in it win the same inner products.
    Inverted,
    /// The inner product, negated.
    Dot,
}

impl Geometry {
    pub fn for_search(metric: Metric) -> Self {
        match metric {
            Metric::SquaredL2 | Metric::Hamming => Self::Flat,
            Metric::Cosine => Self::Sphere,
            Metric::InnerProduct => Self::Dot,
        }
    }

    pub fn for_build(metric: Metric) -> Self {
        if metric == Metric::InnerProduct { Self::Inverted } else { Self::for_search(metric) }
    }

    /// What `row` is multiplied by, and the squared length that it gains in a dimension of its own.
    /// Only a zero row gains any, which puts it equally far from all others.
    pub fn weight(self, row: &[f32]) -> (f64, f32) {
        match self {
            Self::Flat | Self::Dot => (1.0, 0.0),
            Self::Sphere => match dot(row, row) {
                0.0 => (0.0, 0.5),
                squared => ((0.5 / squared).sqrt(), 0.0),
            },
            Self::Inverted => match dot(row, row) {
                ..TINY => (0.0, TINY.recip() as f32),
                squared => (inversion(squared), 0.0),
            },
        }
    }

    /// Equal for rows that are copies of one point.
    pub fn point(self, row: &[f32]) -> Vec<u32> {
        let weight = self.weight(row).0;
        row.iter().map(|&x| ((weight * f64::from(x)) as f32 + 0.0).to_bits()).collect()
    }

    pub fn distance(self, a: &[f32], b: &[f32]) -> f64 {
        match self {
            Self::Flat => sum_pairs(a, b, |a, b| (f64::from(a) - f64::from(b)).powi(2)),
            Self::Dot => -dot(a, b),
            Self::Sphere => cosine_distance(dot(a, b), dot(a, a) * dot(b, b)),
            Self::Inverted => match (dot(a, a), dot(b, b)) {
                (..TINY, _) | (_, ..TINY) => TINY.recip(),
                (a_squared, b_squared) => {
                    let a_weight = inversion(a_squared);
                    let b_weight = inversion(b_squared);
                    sum_pairs(a, b, |a, b| (a_weight * f64::from(a) - b_weight * f64::from(b)).powi(2))
                }
            },
        }
    }

    /// The same bits, for one row each. It is several times faster if both are bytes of one type, or bits.
    pub fn between(self, a: Vectors<'_>, b: Vectors<'_>) -> f64 {
        let products = match (a.element(), b.element()) {
            (ElementType::U8, ElementType::U8) => Some(byte_products(a.bytes(), b.bytes(), i16::from)),
            (ElementType::I8, ElementType::I8) => {
                Some(byte_products(a.bytes(), b.bytes(), |x| (x as i8).into()))
            }
            (ElementType::Bit, ElementType::Bit) => {
                return a
                    .bytes()
                    .iter()
                    .zip(b.bytes())
                    .map(|(a, b)| (a ^ b).count_ones())
                    .sum::<u32>()
                    .into();
            }
            _ => None,
        };
        match (self, products) {
            (Self::Flat, Some([aa, ab, bb])) => aa - 2.0 * ab + bb,
            (Self::Dot, Some([_, ab, _])) => -ab,
            (Self::Sphere, Some([aa, ab, bb])) => cosine_distance(ab, aa * bb),
            _ => self.distance(&a.wide_row(0), &b.wide_row(0)),
        }
    }
}

fn cosine_distance(product: f64, squares: f64) -> f64 {
    if squares == 0.0 { 1.0 } else { (1.0 - product / squares.sqrt()).clamp(0.0, 2.0) }
}

/// The weight of a row under inversion, from its squared length.
pub(crate) fn inversion(squared: f64) -> f64 {
    // Square roots round alike on every machine, and `powf` does not. So it takes one for each binary digit.
    let mut root = squared.sqrt();
    let mut digits = INVERSION;
    let mut power = 1.0;
    while digits > 0.0 {
        if digits >= 1.0 {
            power *= root;
        }
        root = root.sqrt();
        digits = 2.0 * digits.fract();
    }
    power.recip()
}

/// `row` at length 1, unless it is zero.
pub(crate) fn unit(row: &[f32]) -> Vec<f32> {
    let length = length(row);
    let scale = if length > 0.0 { length.recip() } else { 0.0 };
    row.iter().map(|&x| (f64::from(x) * scale) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_give_the_distance_of_their_floats() {
        let mixed = Vec::from_iter((0..8192).map(|at| (at * 37) as u8));
        let rows = [&mixed[..], &[255; 8192], &[128; 8192], &[0; 8192]];
        for element in [ElementType::U8, ElementType::I8] {
            let view = |row| crate::types::RowType { dim: 8192, element }.view(row);
            for (a, b) in rows.into_iter().flat_map(|a| rows.map(|b| (view(a), view(b)))) {
                for geometry in [Geometry::Flat, Geometry::Dot, Geometry::Sphere] {
                    assert_eq!(geometry.between(a, b), geometry.distance(&a.wide_row(0), &b.wide_row(0)));
                }
            }
        }
    }

    #[test]
    fn inversion_is_the_power_that_the_kernels_are_given() {
        for length in [1e-15, 0.3, 1.0, 7.0, 1e17f64] {
            assert!((inversion(length * length) * length.powf(INVERSION) - 1.0).abs() < 1e-12);
        }
    }
}
