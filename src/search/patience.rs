//! When a walk that aims at a recall may stop. `kernels/search/patience.cuh` follows the same rule.
//!
//! A walk's *depth* is how many of its best rows it has expanded. The more slowly it has found its best rows, the
//! more it has yet to find. So it goes on to a multiple of the mean depth at which it found them.
//!
//! That holds for a query that lies among the rows. One that lies apart from them is near several regions, and
//! may have found only one. So the multiple grows with the query's *outlier factor*: its distance from its hits,
//! over their distance from their own neighbours. That is a simple form of the local outlier factor (Breunig et
//! al., SIGMOD 2000).
//!
//! It also grows, up to twice, where distances crowd together, as they do in very many dimensions. There some rows
//! have few edges to them, and are found far later than the rest.
//!
//! The constants are the least that gave each recall on some forty kinds of rows and queries, with `k` from 1 to
//! 1,000. `benches/recall.py` checks them.

use crate::types::Metric;

/// The recall of a search that names no recall or effort.
pub(crate) const DEFAULT_RECALL: f64 = 0.95;
pub(crate) const LEAST_RECALL: f64 = 0.5;

/// The hit whose distance stands for the query's.
pub(crate) const REFERENCE_HIT: usize = 10;
/// How many of the best rows make up the query's surroundings.
pub(crate) const SURVEYED_ROWS: usize = 32;

/// The window has this many rows, and a quarter more than the hits.
pub(crate) const WINDOW_MARGIN: usize = 20;

/// For squared distances, it means an intrinsic dimension of about 50.
const LEAST_GROWTH: f32 = 0.0465;

/// Under the inner product the best rows are long rather than near, so the outlier factor says less.
const POWER_UNDER_PRODUCTS: f32 = 0.65;

/// A walk whose multiple is this many times the usual also tries the other starts, which may lead to other regions.
pub(crate) const OUTLIER_MULTIPLE: f32 = 1.4;

/// A walk that looks hopeless may only be lost. It gets one part in this many of its longest beam to find its way.
pub(crate) const TRIAL_SHARE: usize = 16;

/// The descent from the entries counts for this much depth.
pub(crate) const HEAD_START: f32 = 1.5;

/// A walk that finds its best rows this many windows deep is slow, and finds the last of them later still. So its beam
/// grows by that share for each further window, up to the last.
pub(crate) const SLOW: f32 = 0.75;
pub(crate) const SLOW_GROWTH: f32 = 0.2;
pub(crate) const MOST_FOR_SLOW: f32 = 0.25;

/// What a walk has found around its query, as squared distances or in proportion to them.
pub(crate) struct Surroundings {
    /// To the reference hit.
    pub near: f64,
    /// To the last surveyed row.
    pub far: f64,
    /// The mean length of the surveyed rows' edges.
    pub spacing: f64,
}

impl Surroundings {
    pub fn outlier_factor(&self) -> f64 {
        self.near / self.spacing
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Patience {
    /// The multiple, for an outlier factor of 1.
    pub factor: f32,
    /// The power of the outlier factor by which it grows.
    pub power: f32,
    /// Distances crowd if they grow by less than this share, from the reference hit to the last surveyed row.
    pub least_growth: f32,
    /// Whether rows at one distance are likely to be copies of each other.
    pub ties_are_copies: bool,
    /// How many of the best rows are watched.
    pub window: usize,
    /// The depth at which the walk is first reviewed.
    pub first_beam: usize,
    /// A walk that needs a wider beam gives up, and its query is scanned.
    pub scan_beam: usize,
}

impl Patience {
    /// For the `k` nearest rows. `recall` is below 1.
    pub fn new(recall: f64, metric: Metric, k: usize, scan_beam: usize) -> Self {
        let factor = Self::factor(recall);
        // The rule is for squared lengths, and a count of bits grows as a length does.
        let to_square = if metric == Metric::Hamming { 2.0 } else { 1.0 };
        Self {
            factor,
            power: 0.48
                * surprise(recall)
                * if metric == Metric::InnerProduct { POWER_UNDER_PRODUCTS } else { to_square },
            least_growth: LEAST_GROWTH / to_square,
            ties_are_copies: metric != Metric::Hamming,
            window: window(k.max(REFERENCE_HIT)),
            first_beam: k.max(REFERENCE_HIT).max((4.0 * factor) as usize),
            scan_beam,
        }
    }

    /// The fixed effort that does about as much work on easy data.
    pub fn typical_effort(recall: f64) -> f32 {
        Self::factor(recall) / Self::factor(DEFAULT_RECALL)
    }

    pub fn factor(recall: f64) -> f32 {
        let square = surprise(recall).powi(2);
        // The second is for recalls under 0.9.
        f32::max(2.6 + 0.26 * square, 3.15 + 0.155 * square)
    }

    pub fn multiple(&self, around: Surroundings) -> f32 {
        let Surroundings { near, far, .. } = around;
        let (outlier_factor, crowding) = match near > 0.0 {
            true => (around.outlier_factor() as f32, self.least_growth * (near / (far - near)) as f32),
            false => (0.0, 0.0),
        };
        self.factor * crowding.clamp(1.0, 2.0) * outlier_factor.max(1.0).powf(self.power)
    }

    /// The beam that a walk needs, if the rows in its window were `found_at` that depth. Under a filter the hits
    /// may lie past the window, in the first `sought` places.
    pub fn beam(&self, multiple: f32, found_at: f32, sought: usize) -> usize {
        let deeper = (window(sought) as f32 / self.window as f32).max(1.0);
        let slow = 1.0 + (SLOW_GROWTH * (found_at / self.window as f32 - SLOW)).clamp(0.0, MOST_FOR_SLOW);
        sought.max((multiple * deeper * slow * (found_at + HEAD_START)).ceil() as usize)
    }

    /// Whether a walk that has come to `depth`, and wants that `beam`, should leave its query to a scan.
    pub fn gives_up(&self, beam: usize, depth: usize) -> bool {
        beam > self.scan_beam && depth * TRIAL_SHARE >= self.scan_beam
    }
}

fn window(hits: usize) -> usize {
    WINDOW_MARGIN + hits + hits / 4
}

/// Of a miss, in nats.
fn surprise(recall: f64) -> f32 {
    -(1.0 - recall).ln() as f32
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn counts_of_bits_are_read_as_lengths() {
        let multiple = |metric, [near, far, spacing]: [f64; 3]| {
            let patience = Patience::new(DEFAULT_RECALL, metric, 10, usize::MAX);
            patience.multiple(Surroundings { near, far, spacing }) / patience.factor
        };
        assert!((multiple(Metric::SquaredL2, [100.0, 103.0, 100.0]) - 1.55).abs() < 1e-4);
        assert_eq!([103.0, 101.0].map(|far| multiple(Metric::Hamming, [100.0, far, 100.0])), [1.0, 2.0]);
        let outlier = multiple(Metric::SquaredL2, [9.0, 16.0, 4.0]);
        assert!(outlier > 3.0 && (multiple(Metric::Hamming, [3.0, 4.0, 2.0]) - outlier).abs() < 1e-4);
    }

    #[test]
    fn only_a_slow_walk_goes_past_its_multiple() {
        let patience = Patience::new(DEFAULT_RECALL, Metric::SquaredL2, 10, usize::MAX);
        assert_eq!(patience.window, 32);
        assert_eq!(
            [6.5, 22.5, 38.5, 198.5].map(|found_at| patience.beam(4.0, found_at, 10)),
            [32, 96, 175, 1000]
        );
    }
}
