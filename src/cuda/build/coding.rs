//! Fits codes to the rows, at a build or a load: as short as the data allows.
//!
//! A code is good enough when the error that it puts on a near distance is small beside the gap
//! between a row's 10th and 32nd neighbours. Those come from an exact search for a sample of rows.
//!
//! The sample is chosen by id, and so is the same in any order of the rows. A load therefore derives the very
//! codes that the build had, and input that is sorted, or comes in batches, misleads nothing.

use std::sync::Arc;

use rayon::prelude::*;

use super::axes::{PrincipalAxes, Products};
use super::self_search::Scope;
use crate::cuda::kernels::RowNote;
use crate::cuda::offload::Hits;
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, FRAME_SAMPLE, Frame, Misfit, Precision, Scorer, ShortCode};
use crate::search::Request;
use crate::types::{Metric, Result, Rows, Stage};
use crate::util::scramble;

/// The rows whose neighbours are searched for.
const PROBES: usize = 128;
pub(crate) const NEAR: usize = 10;
pub(crate) const FAR: usize = 32;

/// The most rows that axes are fitted to, and the most values in all.
pub(crate) const AXES_SAMPLE: usize = 8192;
pub(crate) const AXES_SAMPLE_VALUES: usize = 16 << 20;

/// The codes of a smaller index stay in the cache, and gain nothing by being short.
pub(crate) const LEAST_SHORTENED: usize = if cfg!(test) { 600 } else { 8192 };

/// How much more than for nearly all rows short codes may shift the distances of a query.
const USUAL_SHIFTS: f64 = 3.0;

/// What a build needs of a fit, beside what the index keeps.
pub(crate) struct Fit {
    pub sample: Rows,
    /// If edges can be chosen from short codes.
    pub for_edges: Option<(PrincipalAxes, ShortCode)>,
}

impl DeviceIndex {
    /// Chooses the spaces and the codes, for the `live` slots that have an id.
    pub fn fit_coding(
        &mut self,
        stream: &BuildStream,
        live: usize,
        id_of: impl Fn(u32) -> Option<u64> + Sync,
        stage: Stage<'_>,
    ) -> Result<Fit> {
        let slots = sample(id_of, self.len(), live, FRAME_SAMPLE + AXES_SAMPLE);
        let (framed, others) = slots.split_at(slots.len().min(FRAME_SAMPLE));
        let sample = self.fetched(stream, framed)?;
        self.frame = Arc::new(Frame::of_rows(sample.view(), self.metric));
        let (centre, space) = self.frame.upload(stream)?;
        self.centre = Some(centre.into());
        (self.descriptor.row_space, self.descriptor.query_space) =
            self.frame.for_search(space, sample.view(), self.metric);
        let Some(probes) = framed.get(..PROBES) else { return Ok(Fit { sample, for_edges: None }) };

        let found = self.search_watched(stream, probes, &Request::exact(FAR + 1), Scope::All, stage)?;
        let notes = self.notes_of(stream, probes)?;
        let gap_of =
            |probe: usize| Gap::new(self.metric, found.places(probe).1[NEAR], found.places(probe).1[FAR]);
        let sensitivities =
            Vec::from_iter((0..PROBES).map(|probe| self.sensitivity(notes[probe], gap_of(probe))));
        self.precision = Precision::tolerating(quantile(sensitivities.iter().copied(), 0.95));
        tracing::debug!(precision = ?self.precision, "measured the rounding error");

        let for_walks = ShortCode::for_walks(self.row_type.dim, self.precision);
        let are_short_already = self.row_type.is_of_bits() && self.scorer() == Scorer::Raw;
        if live < LEAST_SHORTENED || for_walks.is_empty() || are_short_already {
            return Ok(Fit { sample, for_edges: None });
        }
        let for_edges = ShortCode::for_edges(self.row_type.dim);
        let count = for_walks.iter().chain(for_edges.first()).map(|code| code.axes()).max().unwrap_or(0);
        let padded_dim = self.descriptor.row_space.padded_dim as usize;
        let fitted = &others[..others.len().min(live / 2).min(AXES_SAMPLE_VALUES / padded_dim)];
        let principal = PrincipalAxes::of(stream, self, fitted, count)?;
        let tails = Tails::new(stream, self, &principal, probes, &found)?;
        let rounding =
            |code: ShortCode| code.precision.error() * (padded_dim as f64 / code.axes() as f64).sqrt();
        let misfit = |code: ShortCode| {
            let of_probe = |probe: usize| {
                let [mean, deviation] = tails.shortfall(probe, code.axes()).map(|by| gap_of(probe).share(by));
                (deviation.hypot(rounding(code) * sensitivities[probe]), mean)
            };
            let (errors, shifts): (Vec<f64>, Vec<f64>) = (0..PROBES).into_par_iter().map(of_probe).unzip();
            let misfit = Misfit { error: quantile(errors, 0.95), shift: quantile(shifts, 0.5) };
            tracing::debug!(?code, ?misfit, "measured a short code");
            misfit
        };
        // Whole codes have no way to notice edges that were chosen without the tails, so those need short ones.
        let Some(code) = for_walks.into_iter().find(|&code| misfit(code).suits_walks()) else {
            return Ok(Fit { sample, for_edges: None });
        };
        let usual_tail = quantile((0..PROBES).map(|probe| tails.share(probe, code.axes())), 0.95);
        self.longest_tail = 2.0 * usual_tail as f32 + 0.02;
        let shift = |probe: usize| {
            tails.shortfall(probe, code.axes())[0] + rounding(code) * self.swing(notes[probe], gap_of(probe))
        };
        self.descriptor.most_shift = (USUAL_SHIFTS * quantile((0..PROBES).map(shift), 0.95)) as f32;
        let axes = principal.projection(stream, code)?;
        self.descriptor.projection = axes.projection;
        self.axes = Some(axes.into());
        let for_edges =
            for_edges.into_iter().find(|&code| code.axes() <= count && misfit(code).suits_edges());
        Ok(Fit { sample, for_edges: for_edges.map(|code| (principal, code)) })
    }

    /// By how many gaps a row's near distance changes, for a coding error as long as the row's own point.
    pub fn sensitivity(&self, note: RowNote, gap: Gap) -> f64 {
        gap.share(self.swing(note, gap))
    }

    /// The same, as a distance.
    fn swing(&self, note: RowNote, gap: Gap) -> f64 {
        let reach =
            if self.metric == Metric::InnerProduct { f64::from(note.length) } else { gap.near.sqrt() };
        // Only the part of the error that lies along the line to the neighbour counts.
        let error = (f64::from(note.from_centre) / f64::from(self.descriptor.row_space.padded_dim)).sqrt();
        2.0 * error * reach
    }
}

/// Between a row's near and far neighbours, as squared distances of their points.
#[derive(Clone, Copy)]
pub(crate) struct Gap {
    near: f64,
    width: f64,
}

impl Gap {
    pub fn new(metric: Metric, near: f32, far: f32) -> Self {
        // Ties leave no gap, yet any of the tied rows is a right answer.
        let least = if metric == Metric::InnerProduct { 0.0 } else { 0.03 * f64::from(near) };
        let scale = if metric == Metric::SquaredL2 { 1.0 } else { 2.0 };
        Self { near: scale * f64::from(near), width: scale * (f64::from(far) - f64::from(near)).max(least) }
    }

    fn share(self, distance: f64) -> f64 {
        if self.width > 0.0 { distance / self.width } else { 0.0 }
    }
}

/// What the axes leave out of the probes and their neighbours. The probes come first.
struct Tails {
    products: Products,
    axes: usize,
}

impl Tails {
    fn new(
        stream: &BuildStream,
        index: &DeviceIndex,
        axes: &PrincipalAxes,
        probes: &[u32],
        found: &Hits,
    ) -> Result<Self> {
        let last = index.len() as u64 - 1;
        let neighbours =
            (0..PROBES).flat_map(|probe| &found.places(probe).0[1..]).map(|&slot| slot.min(last) as u32);
        let slots = Vec::from_iter(probes.iter().copied().chain(neighbours));
        Ok(Self { products: axes.products(stream, index, &slots, PROBES)?, axes: axes.count() })
    }

    /// The product of the parts of two points that lie along the first `kept` axes.
    fn along(&self, a: usize, b: usize, kept: usize) -> f64 {
        let [a, b] = [a, b].map(|point| &self.products.with_axes[point * self.axes..][..kept]);
        crate::distance::dot(a, b)
    }

    fn square(&self, point: usize, kept: usize) -> f64 {
        (f64::from(self.products.notes[point].from_centre) - self.along(point, point, kept)).max(0.0)
    }

    /// Of a point's squared length.
    fn share(&self, point: usize, kept: usize) -> f64 {
        self.square(point, kept) / f64::from(self.products.notes[point].from_centre.max(f32::MIN_POSITIVE))
    }

    /// The mean and the deviation of how much nearer a probe's neighbours seem than they are.
    fn shortfall(&self, probe: usize, kept: usize) -> [f64; 2] {
        let own = self.square(probe, kept);
        let of_neighbour = |point: usize| {
            let product =
                f64::from(self.products.with_first[point * PROBES + probe]) - self.along(point, probe, kept);
            2.0 * ((own * self.square(point, kept)).sqrt() - product)
        };
        let shortfalls: [f64; FAR] = std::array::from_fn(|at| of_neighbour(PROBES + probe * FAR + at));
        let mean = shortfalls.iter().sum::<f64>() / FAR as f64;
        [mean, (shortfalls.iter().map(|by| (by - mean).powi(2)).sum::<f64>() / FAR as f64).sqrt()]
    }
}

/// Up to `count` of the `live` among `len` slots, in an order that looks random and follows their ids alone.
fn sample(id_of: impl Fn(u32) -> Option<u64> + Sync, len: usize, live: usize, count: usize) -> Vec<u32> {
    let bar = (u64::MAX / live.max(1) as u64).saturating_mul(2 * count as u64);
    let drawn = |slot: u32| Some((scramble(id_of(slot)?), slot)).filter(|&(lot, _)| lot <= bar);
    let mut drawn: Vec<(u64, u32)> =
        (0..len as u32).into_par_iter().with_min_len(1 << 14).filter_map(drawn).collect();
    drawn.sort_unstable();
    drawn.into_iter().take(count).map(|(_, slot)| slot).collect()
}

fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let at = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(at, f64::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_has_the_same_ids_in_any_order_of_the_rows() {
        let mut ids = Vec::from_iter(0..50_000);
        let in_order = sample(|slot| Some(slot.into()), ids.len(), ids.len(), 700);
        fastrand::Rng::with_seed(2).shuffle(&mut ids);
        let shuffled = sample(|slot| Some(ids[slot as usize]), ids.len(), ids.len(), 700);
        let shuffled = shuffled.into_iter().map(|slot| ids[slot as usize] as u32);
        assert!(shuffled.eq(in_order.iter().copied()));
        let late = in_order.iter().filter(|&&slot| slot >= 25_000).count();
        assert!(in_order.len() == 700 && (300..400).contains(&late), "{late}");
    }
}
